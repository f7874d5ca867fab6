/// NumPy's .npy format, for real numbers of any width, in either byte order and either axis order.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <ds2p/io/arrays/stored_array.h>

namespace ds2p::internal {

/// The array in `file` [size] uint8, without a copy. `name` is for messages.
[[nodiscard]] StoredArray locate_npy(const at::Tensor& file, std::string_view name);

/// The shape that the `start` of a file gives, if any.
[[nodiscard]] std::vector<int64_t> npy_shape(const std::string& start);

/// What comes before the values. `descr` is NumPy's name for their type, such as "<f4".
[[nodiscard]] std::string npy_header(std::string_view descr, at::IntArrayRef shape);
[[nodiscard]] std::string npy_header(at::ScalarType dtype, at::IntArrayRef shape);

/// Writes atomically.
void write_npy(const std::filesystem::path& path, const at::Tensor& array);
/// Writes [size, features] block by block, atomically.
void write_npy(const std::filesystem::path& path, const Source& rows, at::ScalarType dtype);

}  // namespace ds2p::internal
