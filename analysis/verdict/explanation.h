/// Codes of whatever length a sample needs, where the noise sets the price of an entry.
#pragma once

#include <ds2p/algorithms/coding/budget_fit.h>

namespace ds2p::internal {

/// A residual below this share of the rms signal norm is rounding.
inline constexpr double kRoundingResidual = 1.2e-5;

/// What the best-explained samples leave, for signals with an rms norm of 1.
struct NoiseLevel {
  /// `fit` is that of samples over dictionary [atoms, features], to `sparsity` entries each.
  NoiseLevel(const BudgetFit& fit, const at::Tensor& dictionary, int64_t sparsity);

  double residual;     ///< A usual one.
  double tolerance;    ///< The largest that it accounts for.
  double deviation;    ///< In one feature.
  double least_entry;  ///< A smaller entry of a code may be chance.

  [[nodiscard]] bool is_rounding() const { return tolerance <= kRoundingResidual; }
};

struct Explanation {
  Coding coding;         ///< Without the entries that may be chance.
  at::Tensor explained;  ///< [n] bool: a code that is short enough to mean something leaves only noise.

  [[nodiscard]] at::Tensor lengths() const { return coding.codes.offsets.diff(); }
  [[nodiscard]] int64_t unexplained() const { return (~explained).sum().item<int64_t>(); }
  /// The codes of the explained samples.
  [[nodiscard]] SparseCodes sound_codes() const { return coding.codes.select(explained.nonzero().squeeze(1)); }
};

/// The budget is for the mean, so a sample that does not fit it gets a longer code, if each entry pays its way.
/// dictionary [atoms, features] has unit or zero rows.
[[nodiscard]] Explanation explain(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
                                  const NoiseLevel& noise);

/// Whether `samples` look like a few of the atoms plus white noise, by three tests. Their entries stand clear of the
/// noise, unlike those of natural data. The atoms fit them far better than Gaussian data of the same mean and
/// covariance, unlike data of low rank or with an offset. And their residuals point every way.
[[nodiscard]] bool looks_sparse(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
                                const NoiseLevel& noise);

}  // namespace ds2p::internal
