/// NumPy's .npy format, for real numbers of any width, in either byte order and either axis order.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <ds2p/core/source.h>

namespace ds2p {

/// The array in `bytes` [size] uint8, in its own type and shape. `name` is for messages.
[[nodiscard]] at::Tensor parse_npy(const at::Tensor& bytes, std::string_view name);
[[nodiscard]] at::Tensor read_npy(const std::filesystem::path& path);

/// The file as signals, mapped rather than read. The first axis counts samples and the others are flattened, the last
/// fastest. Values become float32 where that holds them exactly, and float64 otherwise.
[[nodiscard]] Source open_npy(const std::filesystem::path& path);

/// What comes before the values. `descr` is NumPy's name for their type, such as "<f4".
[[nodiscard]] std::string npy_header(std::string_view descr, at::IntArrayRef shape);
[[nodiscard]] std::string npy_bytes(const at::Tensor& array);

/// Writes [size, features] block by block, atomically.
void write_npy(const std::filesystem::path& path, const Source& rows, at::ScalarType dtype);

}  // namespace ds2p
