/// Gradients through a coder that solves its problem outright (Mairal, Bach and Ponce, "Task-driven dictionary
/// learning"). While its support S and its signs stay as they are, a code is a smooth function of the signal and atoms:
///
///     x_S = (D_S·D_Sᵀ + ridge·I)⁻¹ (D_S·y − λ·sign x_S)
///
/// Least squares on the support, as after OMP, is the case λ = 0.
#pragma once

#include <ds2p/core/model.h>
#include <ds2p/core/sparse_codes.h>

namespace ds2p::internal {

struct SupportEquations {
  double ridge = 0;
  bool diagonal = false;  ///< Each coefficient ignores the other atoms, as in thresholding.
  bool masked = false;    ///< Some entries were left out. The backward pass refuses that.

  [[nodiscard]] static SupportEquations of(const EncoderOptions& encoder, bool masked = false) {
    if (encoder.cutoff) return {.masked = masked};  // It ends in least squares, whatever the coder.
    return {encoder.coder == Coder::kLasso ? encoder.lasso.ridge : 0, encoder.coder == Coder::kThreshold, masked};
  }
};

/// codes [n, atoms] that a coder gave for signals [n, features] and a dictionary [atoms, features] -> their values
/// [entries], of the signals' type and device, with first derivatives for those two. λ is read off each code and
/// treated as a constant.
[[nodiscard]] at::Tensor differentiable_values(const SparseCodes& codes, const at::Tensor& signals,
                                               const at::Tensor& dictionary, const SupportEquations& equations);

}  // namespace ds2p::internal
