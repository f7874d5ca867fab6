#pragma once

#include <type_traits>

#include <ATen/core/Tensor.h>

#include <ds2p/core/sparse_codes.h>
#include <ds2p/kernels/cpu/views.h>

namespace ds2p::internal {

/// A view of a contiguous CPU matrix. `T` is its scalar type, const for an input.
template <typename T>
[[nodiscard]] cpu::MatrixView<T> matrix_view(const at::Tensor& matrix) {
  TORCH_INTERNAL_ASSERT(matrix.dim() == 2 && matrix.is_contiguous());
  return {matrix.data_ptr<std::remove_const_t<T>>(), matrix.size(0), matrix.size(1), matrix.size(1)};
}

template <typename T>
[[nodiscard]] cpu::SparseView<T> sparse_view(const SparseCodes& codes) {
  return {codes.offsets.const_data_ptr<int64_t>(), codes.indices.const_data_ptr<int32_t>(),
          codes.values.const_data_ptr<T>(), codes.rows()};
}

}  // namespace ds2p::internal
