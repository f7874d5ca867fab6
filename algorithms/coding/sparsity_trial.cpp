#include <ds2p/algorithms/coding/sparsity_trial.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/linalg/rows.h>

namespace ds2p::internal {

double median_left(const at::Tensor& dictionary, const at::Tensor& signals, const CodeBudget& budget) {
  if (budget.sparsity == 0) return 1;
  return std::max(pruned_omp(dictionary, unit_rows(signals), budget).residuals.median().item<double>(),
                  kExplainedResidual);
}

double payoff(const at::Tensor& dictionary, int64_t length, double fall) {
  return static_cast<double>(dictionary.size(1) - length - 1) / 2 * std::log(fall) / std::log(dictionary.size(0) + 1);
}

SparsityTrial try_sparsity(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget) {
  const at::Tensor few = samples.sample(Source::kBlockRows, Random(0, "trial")).gathered();
  const auto left = [&](const at::Tensor& signals, int64_t more) {
    return median_left(dictionary, signals, {budget.sparsity + more, budget.nonnegative});
  };
  const double residual = left(few, 0);
  // Longer codes end only because the atoms or the features run out.
  const bool could_end = 2 * budget.sparsity <= std::min(dictionary.size(0), dictionary.size(1));
  return {residual, could_end ? payoff(dictionary, budget.sparsity - 1, std::pow(left(few, -1) / residual, 2)) : 0,
          payoff(dictionary, budget.sparsity, std::pow(residual / left(few, 1), 2)),
          left(dense_mixtures(few), 0) / residual};
}

}  // namespace ds2p::internal
