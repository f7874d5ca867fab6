/// The ML-FISTA recurrence (Sulam, Aberdam, Beck and Elad, "On multi-layer basis pursuit, efficient algorithms and
/// convolutional neural networks"). With S the soft threshold, from x = p = 0, iteration k is
///
///     outward:  h_1 = p;  h_(ℓ+1) = h_ℓ·D_ℓ
///     inward:   u_(L+1) = y;  u_ℓ = S(h_ℓ − c_ℓ·(h_(ℓ+1) − u_(ℓ+1))·D_ℓᵀ, θ_kℓ)  for ℓ = L … 1
///     p = u_1 + β_k·(u_1 − x);  x = u_1
///
/// Both back ends take signals [n, features], dictionaries [atoms, features] with the deepest first, and thresholds
/// [iterations, layers]. They return the last u_ℓ [n, atoms] of every layer, differentiable in all three.
/// Neither checks its arguments: models/unroll.h is the entry point that does.
#pragma once

#include <vector>

#include <ATen/core/Tensor.h>

#include <ds2p/core/recurrence.h>

namespace ds2p {

/// Plain ATen under autograd, for any device and floating type.
[[nodiscard]] std::vector<at::Tensor> reference_unroll(const at::Tensor& signals, at::TensorList dictionaries,
                                                       const at::Tensor& thresholds, const Recurrence& recurrence);

/// One autograd node whose work follows the codes' sparsity. It has first derivatives only.
[[nodiscard]] std::vector<at::Tensor> fused_unroll(const at::Tensor& signals, at::TensorList dictionaries,
                                                   const at::Tensor& thresholds, const Recurrence& recurrence);

/// Whether `fused_unroll` has a kernel for this tensor's device and type.
[[nodiscard]] bool has_fused_unroll(const at::Tensor& signals);

}  // namespace ds2p
