#pragma once

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// The standard deviation of the white noise in `image` [height, width, 1 or 3], in its own units. Patches lie near a
/// subspace, so the smallest eigenvalues of their covariance are the noise's (Chen, Zhu and Heng).
/// Patches that hold NaN are left out.
[[nodiscard]] double estimate_noise(const at::Tensor& image);

}  // namespace ds2p::internal
