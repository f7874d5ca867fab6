/// The best codes that a budget allows, and what they say about the noise.
#pragma once

#include <cstdint>

#include <ds2p/algorithms/coding/coding.h>

namespace ds2p::internal {

/// Fewer samples than this do not vouch for an atom, whether it is present or missing.
inline constexpr int64_t kVouchingUses = 3;

/// A search counts a unit sample with a smaller residual as explained.
inline constexpr double kExplainedResidual = 1e-3;

struct BudgetFit {
  Coding coding;
  double noise = 0;      ///< A residual that the best-explained quarter of the samples stays below.
  double tolerance = 0;  ///< The largest residual that noise of that level accounts for.
  double cutoff = 0;     ///< That at which the codes got their own lengths, or 0 if all have the budget's.
  double dropped = 0;    ///< The sum of the squares of the entries that it dropped.

  /// The samples above the tolerance: [m] int64.
  [[nodiscard]] at::Tensor unexplained() const;
  /// How many samples need each atom, beyond what the noise would give it: [atoms] int64.
  [[nodiscard]] at::Tensor uses() const;
  /// How many unexplained samples use each atom: [atoms] int64.
  [[nodiscard]] at::Tensor misses() const;
};

/// OMP a little past the budget, cut back to the largest coefficients. That undoes most wrong early choices.
[[nodiscard]] Coding pruned_omp(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget);

/// `coding`, improved in the rows `hard` [m] int64 by much longer greedy and ℓ1 paths, which end at the residual
/// `noise`.
[[nodiscard]] Coding recode_hard(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
                                 Coding coding, at::Tensor hard, double noise, double cutoff = 0);

/// The highest cutoff: an entry of a unit sample that is this large is never taken for noise.
[[nodiscard]] double clear_entry(const CodeBudget& budget);

/// `coding`, which is cut to the budget, with no entry below the `cutoff`. Under a mean budget, a code also grows if
/// that explains its sample, to the `tolerance` or to half the cutoff. One that only fitted it better would hide a
/// missing atom.
[[nodiscard]] Coding at_own_lengths(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
                                    const Coding& coding, double cutoff, double tolerance);

/// `pruned_omp`, and the noise that it shows. dictionary [atoms, features] has unit rows. A residual below
/// `least_tolerance` always counts as explained.
[[nodiscard]] BudgetFit first_fit(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
                                  double least_tolerance);

/// `first_fit`, then `recode_hard` for the samples that stand out, so that what stays unexplained is the dictionary's
/// fault and not the coder's. If many entries are below the `cutoff`, codes get their own lengths. Left out, that
/// follows from the noise.
[[nodiscard]] BudgetFit fit_to_budget(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
                                      double least_tolerance, std::optional<double> cutoff = std::nullopt);

}  // namespace ds2p::internal
