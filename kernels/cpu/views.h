/// What the CPU kernels see of tensors.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

namespace ds2p::internal::cpu {

/// Ascending positions in a row, such as those of its non-zeros.
using Support = std::span<const int32_t>;

/// A row-major matrix that someone else owns.
template <typename T>
struct MatrixView {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = 0;

  [[nodiscard]] T* row(int64_t index) const { return data + index * stride; }
  [[nodiscard]] MatrixView slice(int64_t begin, int64_t end) const {
    return {row(begin), end - begin, columns, stride};
  }

  operator MatrixView<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, columns, stride};
  }
};

/// Compressed sparse rows that someone else owns.
template <typename T>
struct SparseView {
  const int64_t* offsets = nullptr;
  const int32_t* indices = nullptr;
  const T* values = nullptr;
  int64_t rows = 0;

  [[nodiscard]] Support support(int64_t row) const { return {indices + offsets[row], indices + offsets[row + 1]}; }
  [[nodiscard]] const T* row_values(int64_t row) const { return values + offsets[row]; }
};

}  // namespace ds2p::internal::cpu
