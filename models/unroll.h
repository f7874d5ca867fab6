/// The ML-FISTA encoder as a function. It unrolls a fixed number of iterations toward the minimiser of
///
///     ½‖y − x·D_1 ⋯ D_L‖² + Σ λ_ℓ‖h_ℓ‖₁,   h_1 = x,  h_(ℓ+1) = h_ℓ·D_ℓ.
///
/// With several layers its fixed point is within O(c_L) of that minimiser, for the outermost step size c_L.
#pragma once

#include <vector>

#include <ATen/core/Tensor.h>

#include <ds2p/core/unroll_options.h>

namespace ds2p {

/// signals […, features], dictionaries [atoms, features] -> every layer's codes […, atoms], the deepest first.
/// `lambda` [layers], if given, takes the place of `options.lambda` and may be learnt. Gradients reach it, the signals
/// and the dictionaries, but treat the step sizes as constants.
[[nodiscard]] std::vector<at::Tensor> unroll(const at::Tensor& signals, at::TensorList dictionaries,
                                             const UnrollOptions& options, const at::Tensor& lambda = {});

/// √(c_1 ⋯ c_L), at most ½. An accelerated unroll converges by about this share an iteration.
[[nodiscard]] double unroll_pace(at::ArrayRef<double> steps);

/// The cap on the momentum that damps an unroll of this pace well.
[[nodiscard]] inline double damped_momentum(double pace) { return 1 - 0.5 * pace; }

/// One step size a layer: those `given`, or else 1/‖D‖₂².
[[nodiscard]] std::vector<double> step_sizes(at::TensorList dictionaries, const std::vector<double>& given = {});

}  // namespace ds2p
