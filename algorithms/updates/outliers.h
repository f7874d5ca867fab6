/// Keeping miscoded samples from spoiling the atoms, by cutting their residuals down to a level that the others set.
#pragma once

#include <ds2p/algorithms/coding/coding.h>

namespace ds2p::internal {

/// A unit sample with a smaller residual most likely has the right support. An atom that is off along another one shows
/// only in such residuals, of the few users that lack the other, so these must keep their weight for it to move.
inline constexpr double kMinorResidual = 0.03;

/// A residual counts for no more than `far` times its level. That is the residual that a `share` of the samples stay
/// below, or that of its peers if it is higher. Peers spare the users of an atom that is still wrong, which are all
/// that can mend it.
struct OutlierRule {
  double far;
  double share;

  /// residuals [n] float64, and the `peers` [n] of each if there are any -> [n]
  [[nodiscard]] at::Tensor clipped(const at::Tensor& residuals, const at::Tensor& peers = {}) const;
};

/// For each of the codes [n, atoms], the largest that `by_atom` [atoms] float64 has for an atom that it uses: [n].
[[nodiscard]] at::Tensor peers_of(const SparseCodes& codes, const at::Tensor& by_atom);

/// With each atom's median user as the peers: [n] float64.
[[nodiscard]] at::Tensor clipped_residuals(const Coding& coding);

/// For a dictionary that is far from right, with no sharp level: what scales each sample so that its residual r counts
/// as r/√(1 + r²/level²). That level is half the rms residual, but no less than `least`. [n] float64.
[[nodiscard]] at::Tensor soft_factors(const Coding& coding, double least);

/// What scales each sample so that its residual is the `clipped` one.
[[nodiscard]] at::Tensor outlier_factors(const at::Tensor& clipped, const at::Tensor& residuals);
[[nodiscard]] inline at::Tensor outlier_factors(const Coding& coding) {
  return outlier_factors(clipped_residuals(coding), coding.residuals);
}

}  // namespace ds2p::internal
