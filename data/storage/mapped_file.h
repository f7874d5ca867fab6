/// Files as tensors [bytes] uint8 that the system pages in on demand. They are read-only: a write to one crashes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// Refuses an empty file.
[[nodiscard]] at::Tensor map_file(const std::filesystem::path& path);
/// The first `size` bytes of an open file, which may then be closed.
[[nodiscard]] at::Tensor map_descriptor(int descriptor, int64_t size);

/// The memory of a contiguous tensor.
[[nodiscard]] inline std::string_view bytes_of(const at::Tensor& tensor) {
  return {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()};
}

/// The start of `bytes` as values of `dtype`, without a copy. The caller checks that there are enough.
[[nodiscard]] at::Tensor view_bytes(const at::Tensor& bytes, at::IntArrayRef shape, at::ScalarType dtype);

}  // namespace ds2p::internal
