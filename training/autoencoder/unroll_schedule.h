#pragma once

#include <vector>

#include <ds2p/algorithms/method_options.h>
#include <ds2p/core/model.h>

namespace ds2p::internal {

/// The encoder for one training step: its length, its momentum and the fall of λ within it, all from how fast an unroll
/// with these `steps` converges. Signals have an rms norm of 1. With `lambda_is_fixed`, λ does not fall.
[[nodiscard]] UnrollOptions plan_unroll(const AutoencoderOptions& options, const Shape& shape,
                                        std::vector<double> steps, std::vector<double> lambda, bool lambda_is_fixed);

}  // namespace ds2p::internal
