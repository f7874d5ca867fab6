#pragma once

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// The X [n, m] with matrix · X = `targets`, for a positive definite `matrix` [n, n], which it overwrites.
/// Threads share fixed tiles, so the bits do not depend on their count. A threaded LAPACK does not promise that.
[[nodiscard]] at::Tensor solve_by_cholesky(const at::Tensor& matrix, const at::Tensor& targets);

}  // namespace ds2p::internal
