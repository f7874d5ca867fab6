#include <ds2p/algorithms/coding/budget_fit.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <ranges>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/order_statistic.h>
#include <ds2p/core/linalg/rows.h>

namespace ds2p::internal {
namespace {

// More than this many samples that stand out are not the coder's doing.
constexpr int64_t kLeastRetried = 64;
constexpr int64_t kRetriedShare = 20;
// Of a typical entry, 1/√sparsity.
constexpr double kClearShare = 0.3;
// Codes differ in length if they leave more than so many entries a sample unused.
constexpr double kSpareEntries = 0.2;

// Codes with `options`, keeps the entries that `cut` leaves, and refits them.
Coding pruned(const at::Tensor& dictionary, const Source& samples, bool nonnegative, const CoderOptions& options,
              const std::function<SparseCodes(const SparseCodes&)>& cut) {
  return code_all(dictionary, samples, options,
                  [&](const at::Tensor& atoms, const at::Tensor& signals, SparseCodes codes) {
                    if (std::holds_alternative<LassoOptions>(options))
                      codes = refit(atoms, signals, codes, nonnegative);
                    return refit(atoms, signals, cut(codes), nonnegative);
                  });
}

Coding pruned(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
              const CoderOptions& options) {
  return pruned(dictionary, samples, budget.nonnegative, options,
                [&](const SparseCodes& codes) { return codes.keep_largest(budget.sparsity); });
}

OmpOptions greedy_to(int64_t length, const at::Tensor& dictionary, const CodeBudget& budget) {
  // Past half the features, any signal is fitted and the largest coefficients mean little.
  const int64_t most = std::max(budget.sparsity, dictionary.size(1) / 2);
  return greedy_options(dictionary, {std::min(length, most), budget.nonnegative});
}

// The longest ℓ1 and greedy paths, which end at the residual `noise`, or at entries below `least_gain`.
std::array<CoderOptions, 2> long_paths(const at::Tensor& dictionary, const CodeBudget& budget, double noise,
                                       double least_gain = 0) {
  OmpOptions greedy = greedy_to(budget.longest_path(), dictionary, budget);
  greedy.tolerance = noise;
  greedy.min_gain = least_gain;
  return {LassoOptions{.lambda = least_gain / 2,
                       .tolerance = noise,
                       .max_atoms = greedy.sparsity,
                       .nonnegative = budget.nonnegative},
          greedy};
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
                   at::Tensor hard, double noise, double cutoff) {
  const auto cut = [&](const SparseCodes& codes) {
    return codes.filter(codes.values.abs() > cutoff).keep_largest(budget.sparsity);
  };
  for (const CoderOptions& options : long_paths(dictionary, budget, noise)) {
    hard = hard.masked_select(coding.residuals.index_select(0, hard) > noise);
    if (hard.numel() > 0)
      coding = coding.improve(hard, pruned(dictionary, samples.subset(hard), budget.nonnegative, options, cut), cutoff);
  }
  return coding;
}

double clear_entry(const CodeBudget& budget) { return kClearShare / std::sqrt(budget.sparsity); }

Coding at_own_lengths(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
                      const Coding& coding, double cutoff, double tolerance) {
  const auto clear = [&](const SparseCodes& codes) { return codes.filter(codes.values.abs() > cutoff); };
  Coding own = refit_all(dictionary, samples, clear(coding.codes), budget.nonnegative);
  if (!budget.is_mean) return own;
  const double enough = std::max(cutoff / 2, tolerance);
  for (const CoderOptions& options : long_paths(dictionary, budget, enough / 2, cutoff / 2) | std::views::reverse) {
    const at::Tensor hard = (own.residuals > enough).nonzero().squeeze(1);
    if (hard.numel() == 0) break;
    const Coding longer = pruned(dictionary, samples.subset(hard), budget.nonnegative, options, clear);
    const at::Tensor explained = (longer.residuals <= enough).nonzero().squeeze(1);
    own = own.improve(hard.index_select(0, explained), longer.select(explained), cutoff);
  }
  return own;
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
                        double least_tolerance, std::optional<double> cutoff) {
  BudgetFit fit = first_fit(dictionary, samples, budget, least_tolerance);
  const double least = cutoff.value_or(std::min(fit.tolerance / 2, clear_entry(budget)));
  const at::Tensor& values = fit.coding.codes.values;
  const at::Tensor small = values.masked_select(values.abs() <= least);
  if (fit.tolerance < 2 * clear_entry(budget) &&
      budget.sparsity * samples.size() - values.numel() + small.numel() > kSpareEntries * samples.size()) {
    fit.cutoff = least;
    fit.dropped = small.square().sum().item<double>();
    fit.coding = at_own_lengths(dictionary, samples, budget, fit.coding, least, fit.tolerance);
  }
  const int64_t count = std::min(fit.unexplained().numel(), std::max(samples.size() / kRetriedShare, kLeastRetried));
  fit.coding = recode_hard(dictionary, samples, budget, fit.coding, std::get<1>(fit.coding.residuals.topk(count)),
                           std::max(fit.noise, least_tolerance / 10), fit.cutoff);
  return fit;
}

}  // namespace ds2p::internal
