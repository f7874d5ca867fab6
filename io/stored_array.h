#pragma once

#include <string_view>

#include <ds2p/core/source.h>

namespace ds2p {

/// An array as it lies in a file, which is mapped rather than read.
struct StoredArray {
  at::Tensor stored;  ///< Read-only, with any strides.
  bool big_endian = false;

  /// A contiguous copy, in the array's own type.
  [[nodiscard]] at::Tensor read() const;
  /// The same values, read-only, without a copy if none is needed.
  [[nodiscard]] at::Tensor view() const;

  /// The first axis counts samples and the others are flattened, the last fastest. Values become float32 where that
  /// holds them exactly, and float64 otherwise. `name` is for messages.
  [[nodiscard]] Source as_signals(std::string_view name) const;
};

}  // namespace ds2p
