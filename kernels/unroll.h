/// The ML-FISTA encoder (Sulam, Aberdam, Beck and Elad, "On multi-layer basis pursuit, efficient algorithms and
/// convolutional neural networks"). With S the soft threshold, from x = p = 0, iteration k is
///
///     outward:  h_1 = p;  h_(ℓ+1) = h_ℓ·D_ℓ
///     inward:   u_(L+1) = y;  u_ℓ = S(h_ℓ − c_kℓ·(h_(ℓ+1) − u_(ℓ+1))·D_ℓᵀ, θ_kℓ)  for ℓ = L … 1
///     p = u_1 + β_k·(u_1 − x);  x = u_1
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ds2p/core/coder_options.h>

namespace ds2p {

/// The numbers of that recurrence. A formula fills them, or your own parameters do: gradients reach all three tensors.
///
///     Unroll learnt = Unroll::of({.iterations = 16, .lambda = {0.1}}, {dictionary});
///     learnt.steps = learnt.steps * log_gains.exp();
///     const at::Tensor codes = learnt.run(signals, {dictionary}).front();
struct Unroll {
  at::Tensor steps;                ///< c, above 0: [iterations, layers]
  at::Tensor thresholds;           ///< θ, at least 0: [iterations, layers]
  at::Tensor momenta;              ///< β: [iterations]
  int64_t nonnegative_layers = 0;  ///< So many layers, from layer 1 up, have a one-sided threshold.
  /// From iteration `settled` on, a sample rests once a step moves no entry by more than `tolerance` times layer 1's
  /// threshold. A tolerance of 0 turns this off.
  double tolerance = 0;
  int64_t settled = 0;
  std::optional<int64_t> gradient_steps = std::nullopt;  ///< Differentiate only the last so many iterations.
  Backend backend = Backend::kAuto;

  /// The numbers with which `unroll` would run all the layers together.
  [[nodiscard]] static Unroll of(const UnrollOptions& options, at::TensorList dictionaries,
                                 const at::Tensor& lambda = {});

  /// signals […, features], dictionaries [atoms, features] -> every layer's codes […, atoms], the deepest first.
  [[nodiscard]] std::vector<at::Tensor> run(const at::Tensor& signals, at::TensorList dictionaries) const;
};

/// Unrolls a fixed number of iterations toward the minimiser of
///
///     ½‖y − x·D_1 ⋯ D_L‖² + Σ λ_ℓ‖h_ℓ‖₁,   h_1 = x,  h_(ℓ+1) = h_ℓ·D_ℓ.
///
/// With several layers its fixed point is within O(c_L) of that minimiser. Shapes are as for `Unroll::run`.
/// `lambda` [layers], if given, takes the place of `options.lambda` and may be learnt. Gradients reach it, the signals
/// and the dictionaries, but treat the step sizes as constants.
[[nodiscard]] std::vector<at::Tensor> unroll(const at::Tensor& signals, at::TensorList dictionaries,
                                             const UnrollOptions& options, const at::Tensor& lambda = {});

/// One step size a layer: those `given`, or else 1/‖D‖₂².
[[nodiscard]] std::vector<double> step_sizes(at::TensorList dictionaries, const std::vector<double>& given = {});

}  // namespace ds2p
