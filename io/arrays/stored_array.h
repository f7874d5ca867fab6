#pragma once

#include <ds2p/core/source.h>

namespace ds2p::internal {

/// An array as it lies in a file, which is mapped rather than read.
struct StoredArray {
  at::Tensor stored;  ///< Read-only, with any strides.
  bool big_endian = false;

  /// A contiguous copy, in the array's own type.
  [[nodiscard]] at::Tensor read() const;
  /// The same values, read-only, without a copy if none is needed.
  [[nodiscard]] at::Tensor view() const;

  /// The first `sample_axes` count samples and the others features, each flattened with the last running fastest.
  /// Values become float32 where that holds them exactly, and float64 otherwise.
  [[nodiscard]] Source as_signals(int64_t sample_axes = 1) const;
};

/// The array whose values lie with the first axis running fastest, from a view of them with its axes in reverse.
[[nodiscard]] StoredArray column_major(const StoredArray& array);

}  // namespace ds2p::internal
