/// Sparse matrices from the arrays that files keep them in. These are checked, and may be of any real type. As in
/// SciPy, entries may come in any order, and repeated ones add up.
#pragma once

#include <ds2p/core/sparse_codes.h>

namespace ds2p::internal {

/// shape [2], and rows, columns and values [entries].
[[nodiscard]] SparseCodes from_coordinates(const at::Tensor& shape, const at::Tensor& rows, const at::Tensor& columns,
                                           const at::Tensor& values);

/// `offsets` [lines + 1] says where each row's entries begin, or `by_column` each column's.
[[nodiscard]] SparseCodes from_compressed(const at::Tensor& shape, const at::Tensor& offsets, const at::Tensor& indices,
                                          const at::Tensor& values, bool by_column);

}  // namespace ds2p::internal
