#include <ds2p/algorithms/coding/budget_fit.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/order_statistic.h>

namespace ds2p::internal {
namespace {

// More than this many samples that stand out are not the coder's doing.
constexpr int64_t kLeastRetried = 64;
constexpr int64_t kRetriedShare = 20;

Coding pruned(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
              const CoderOptions& options) {
  return code_all(dictionary, samples, options,
                  [&](const at::Tensor& atoms, const at::Tensor& signals, SparseCodes codes) {
                    if (std::holds_alternative<LassoOptions>(options))
                      codes = refit(atoms, signals, codes, budget.nonnegative);
                    return refit(atoms, signals, codes.keep_largest(budget.sparsity), budget.nonnegative);
                  });
}

OmpOptions greedy_to(int64_t length, const at::Tensor& dictionary, const CodeBudget& budget) {
  // Past half the features, any signal is fitted and the largest coefficients mean little.
  const int64_t most = std::max(budget.sparsity, dictionary.size(1) / 2);
  return greedy_options(dictionary, {std::min(length, most), budget.nonnegative});
}

}  // namespace

at::Tensor BudgetFit::unexplained() const { return (coding.residuals > tolerance).nonzero().squeeze(1); }

at::Tensor BudgetFit::uses() const {
  const SparseCodes& codes = coding.codes;
  return codes.indices.masked_select(codes.values.abs() > tolerance / 4).bincount({}, codes.atoms);
}

at::Tensor BudgetFit::misses() const {
  return coding.codes.select(unexplained()).indices.bincount({}, coding.codes.atoms);
}

Coding pruned_omp(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget) {
  return pruned(dictionary, samples, budget, greedy_to(budget.sparsity + 1 + budget.sparsity / 8, dictionary, budget));
}

Coding recode_hard(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget, Coding coding,
                   at::Tensor hard, double noise) {
  OmpOptions greedy = greedy_to(budget.longest_path(), dictionary, budget);
  greedy.tolerance = noise;
  const LassoOptions path{.tolerance = noise, .max_atoms = greedy.sparsity, .nonnegative = budget.nonnegative};
  for (const CoderOptions& options : {CoderOptions(path), CoderOptions(greedy)}) {
    hard = hard.masked_select(coding.residuals.index_select(0, hard) > noise);
    if (hard.numel() > 0) coding = coding.improve(hard, pruned(dictionary, samples.subset(hard), budget, options), 0);
  }
  return coding;
}

BudgetFit first_fit(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
                    double least_tolerance) {
  BudgetFit fit{pruned_omp(dictionary, samples, budget)};
  fit.noise = kth_smallest(fit.coding.residuals, ceil_div(samples.size(), 4));
  // The norm of Gaussian noise spreads by 1/√(2·freedom) of itself. This is some seven times that.
  const auto freedom = static_cast<double>(std::max<int64_t>(samples.features() - budget.sparsity, 1));
  fit.tolerance = std::max(fit.noise * (1.3 + 5 / std::sqrt(freedom)), least_tolerance);
  return fit;
}

BudgetFit fit_to_budget(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
                        double least_tolerance) {
  BudgetFit fit = first_fit(dictionary, samples, budget, least_tolerance);
  const int64_t count = std::min(fit.unexplained().numel(), std::max(samples.size() / kRetriedShare, kLeastRetried));
  fit.coding = recode_hard(dictionary, samples, budget, fit.coding, std::get<1>(fit.coding.residuals.topk(count)),
                           std::max(fit.noise, least_tolerance / 10));
  return fit;
}

}  // namespace ds2p::internal
