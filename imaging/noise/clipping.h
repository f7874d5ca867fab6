#pragma once

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// Noise that is clipped at black and white no longer averages to nothing, so an estimate of the clipped image is too
/// grey near both. This gives the values from 0 to `white` whose clipped means are those of `estimate`, in its type.
[[nodiscard]] at::Tensor unclipped_values(const at::Tensor& estimate, double sigma, double white);

}  // namespace ds2p::internal
