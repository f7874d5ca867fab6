/// What sparse recovery theory says of given atoms, and of a model's sizes. Equation numbers are those of Ba's
/// "Deeply-Sparse Signal rePresentations". A scaling law has an unknown constant, which is taken as 1.
#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <ds2p/core/model.h>

namespace ds2p::internal {

struct Interval {
  double low = 0;
  double high = 0;
};

/// The largest |cos| between two rows of atoms [atoms, features].
[[nodiscard]] double coherence(const at::Tensor& atoms);

/// The most non-zeros with which a code is sure to be the sparsest: the largest k < (1 + 1/coherence)/2, up to `atoms`.
[[nodiscard]] int64_t guaranteed_sparsity(double coherence, int64_t atoms);

/// The least and the greatest of a matrix's min(rows, columns) singular values.
[[nodiscard]] Interval singular_range(const at::Tensor& matrix);

/// The largest |‖x·atoms‖² − 1| over unit x on each of the supports [n, k] int64: [n] float64.
[[nodiscard]] at::Tensor isometry_defects(const at::Tensor& atoms, const at::Tensor& supports);

/// Bounds on the restricted isometry constant: the largest defect of any `order` atoms, at the norms that they have.
/// The lower one is that of the worst support that a greedy search finds, and the upper one is from Gershgorin's discs
/// and the spectral norm.
[[nodiscard]] Interval rip_bounds(const at::Tensor& atoms, int64_t order);

/// The constants with which the proof runs AltMinDict (16, 17), where ‖atoms‖₂ = μ·√(atoms/features).
struct ProofConstants {
  double radius;        ///< How near the start must be, and the first ε: 1/(2592·s²).
  double threshold;     ///< Entries up to this many times ε are zeroed: 9·s.
  double ratio;         ///< From one ε to the next: 25050·μ·s³/√features. Only below 1 does ε fall.
  double sparsity_cap;  ///< A scaling law for the most non-zeros: features^(1/6)/μ^(1/3).
};
[[nodiscard]] ProofConstants proof_constants(int64_t sparsity, int64_t features, double mu);

/// The chance of failure δ that the laws allow each layer.
inline constexpr double kLayerFailure = 0.025;

/// The scaling law for the samples from which to learn `atoms` atoms (14), and so for the width of the layer below
/// them (15): max(r², r·M²·s)·log(2r/δ). M² is taken as 12/7, that of coefficients on ±[1, 2] at unit variance.
[[nodiscard]] double forward_law(int64_t atoms, int64_t sparsity);

/// The scaling law for the samples of the backward route (22).
[[nodiscard]] double backward_law(const Shape& shape);

/// The scaling law for the samples in which every atom appears: (r/s)·log r, and at least 1.
[[nodiscard]] double coupon_floor(int64_t atoms, int64_t sparsity);

/// The chance that some atom has fewer than `least` users, if each of `users` picks `sparsity` atoms at random. Each
/// atom's count is binomial, and the counts are taken as independent.
[[nodiscard]] double rare_atom_chance(int64_t atoms, int64_t sparsity, int64_t users, int64_t least);

}  // namespace ds2p::internal
