#pragma once

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// left [n, k] · right [k, m], differentiable in both. On the CPU the result is cut into fixed tiles, each for one
/// thread, so it and its gradients have the same bits at any thread count. A threaded BLAS does not promise that.
[[nodiscard]] at::Tensor blocked_product(const at::Tensor& left, const at::Tensor& right);

}  // namespace ds2p::internal
