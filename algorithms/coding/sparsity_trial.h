/// The one test of whether data is sparse in some atoms, or only compressible like photographs and activations.
#pragma once

#include <algorithm>

#include <ds2p/algorithms/coding/coding.h>

namespace ds2p::internal {

struct SparsityTrial {
  static constexpr double kClearPayoff = 2.5;
  static constexpr double kClearLead = 5;

  double residual;  ///< The median share of a sample that the budget leaves.
  double last;      ///< The `payoff` of a code's last atom.
  double next;      ///< That of one more.
  /// How many times as much the budget leaves of dense mixtures of the samples.
  double lead;

  /// Whether the payoff drops off at the budget, where that of natural data falls evenly. If codes differ in length
  /// it does not, but the lead is one that natural data does not reach.
  [[nodiscard]] bool is_sparse() const { return (last > kClearPayoff && next < 1) || lead > kClearLead; }
  /// Whether nothing hints at sparsity, as it would even with a good part of the atoms missing.
  [[nodiscard]] bool is_hopeless() const { return last <= std::max(kClearPayoff, 2 * next) && lead <= kClearLead; }
  [[nodiscard]] bool is_close() const { return residual < 0.2; }
};

/// What the unit atoms `dictionary` [atoms, features] show of a few hundred of `samples`.
[[nodiscard]] SparsityTrial try_sparsity(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget);

/// The median share of a row of `signals` [n, features] that `pruned_omp` leaves, and no less than counts as explained.
[[nodiscard]] double median_left(const at::Tensor& dictionary, const at::Tensor& signals, const CodeBudget& budget);

/// What the atom after `length` saves over what it costs, if the residuals' energy falls by the factor `fall`. Naming
/// it costs log(atoms). It saves half the residuals' dimension times log(fall) in describing them.
[[nodiscard]] double payoff(const at::Tensor& dictionary, int64_t length, double fall);

}  // namespace ds2p::internal
