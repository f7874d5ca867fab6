#include <ds2p/analysis/verdict/explanation.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/core/layers.h>
#include <ds2p/core/linalg/blocked_product.h>
#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/linalg/order_statistic.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/parallel.h>

namespace ds2p::internal {
namespace {

// Past half the features, some code fits any signal.
int64_t longest_code(const at::Tensor& dictionary, const CodeBudget& budget) {
  const int64_t length = std::max(std::min(3 * budget.sparsity + 16, dictionary.size(1) / 2), budget.sparsity);
  return greedy_options(dictionary, {length}).sparsity;
}

// Dropping one entry can show another to be idle, so it is done twice.
Coding priced(const at::Tensor& dictionary, const Source& samples, const CoderOptions& options, bool nonnegative,
              double least_entry) {
  return code_all(dictionary, samples, options,
                  [&](const at::Tensor& atoms, const at::Tensor& signals, SparseCodes codes) {
                    if (std::holds_alternative<LassoOptions>(options))
                      codes = refit(atoms, signals, codes, nonnegative);
                    for (int round = 0; round < 2; ++round)
                      codes = refit(atoms, signals, codes.filter(codes.values.abs() > least_entry), nonnegative);
                    return codes;
                  });
}

// [n, features] -> as many Gaussian rows with their mean and covariance.
at::Tensor gaussian_like(const at::Tensor& signals) {
  const int64_t count = signals.size(0);
  const at::Tensor mean = signals.mean(0);
  const at::Tensor weights = normal_rows(at::arange(count), count, 0, "look-alikes") / std::sqrt(count);
  return blocked_product(weights.to(signals.dtype()), signals - mean).add_(mean);
}

// The mean squared cosine between rows [n, features], over that of white noise. They may share an offset, as after
// centring, which takes away the codes' chance mean too.
double lopsidedness(const at::Tensor& rows) {
  const at::Tensor directions = unit_rows(rows - rows.mean(0));
  const at::Tensor cosines = blocked_product(directions, directions.t()).fill_diagonal_(0);
  return cosines.square().sum().item<double>() / (rows.size(0) * (rows.size(0) - 1.0)) * rows.size(1);
}

}  // namespace

NoiseLevel::NoiseLevel(const BudgetFit& fit, const at::Tensor& dictionary, int64_t sparsity)
    : residual(fit.noise), tolerance(fit.tolerance) {
  const auto freedom = static_cast<double>(std::max<int64_t>(dictionary.size(1) - sparsity, 1));
  // The fit's noise is a lower quartile, which for Gaussian noise is this far below the rms.
  deviation = residual / std::max(std::sqrt(freedom) - 0.6, 0.4);
  // The largest of m Gaussians is about √(2·log m).
  least_entry = std::max(deviation * (std::sqrt(2 * std::log(dictionary.size(0))) + 1), kRoundingResidual / 2);
}

Explanation explain(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
                    const NoiseLevel& noise) {
  const int64_t longest = longest_code(dictionary, budget);
  const double least = noise.least_entry;
  Coding coding =
      priced(dictionary, samples, OmpOptions{longest, 0, budget.nonnegative, least}, budget.nonnegative, least);
  // Rounding grows with the sample.
  const at::Tensor tolerances = (samples.norms(0, samples.size()) * kRoundingResidual).clamp_min(noise.tolerance);
  const at::Tensor hard =
      ((coding.residuals > tolerances) | (coding.codes.offsets.diff() > budget.sparsity)).nonzero().squeeze(1);
  if (hard.numel() > 0) {
    const Source some = samples.subset(hard);
    const LassoOptions path{.tolerance = std::max(noise.residual, kRoundingResidual / 10),
                            .max_atoms = 2 * longest,
                            .nonnegative = budget.nonnegative};
    const OmpOptions greedy{longest, path.tolerance, budget.nonnegative};
    for (const CoderOptions& options : {CoderOptions(path), CoderOptions(greedy)})
      coding = coding.improve(hard, priced(dictionary, some, options, budget.nonnegative, least), least);
  }
  return {coding, (coding.residuals <= tolerances) & (coding.codes.offsets.diff() <= longest)};
}

bool looks_sparse(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
                  const NoiseLevel& noise) {
  constexpr int64_t kSamples = 384;
  constexpr double kLeastClear = 0.7;
  constexpr double kLargestContrast = 0.55;
  constexpr double kMostLopsided = 3;
  const Source few = samples.sample(kSamples, Random(0, "glance"));
  const auto entries_above = [&](double least) {
    const OmpOptions options{longest_code(dictionary, budget), 0, budget.nonnegative, least};
    return static_cast<double>(code_all(dictionary, few, options).codes.entries());
  };
  const double clear = entries_above(2 * noise.least_entry) / entries_above(noise.least_entry);
  const auto quartile = [&](const Source& signals, const Coding& coding) {
    return std::max(
        kth_smallest((coding.residuals / signals.norms(0, signals.size())).nan_to_num(0), ceil_div(signals.size(), 4)),
        kRoundingResidual);
  };
  const Coding coding = pruned_omp(dictionary, few, budget);
  const Source alike = gaussian_like(unit_rows(few.all()));
  const double contrast = quartile(few, coding) / quartile(alike, pruned_omp(dictionary, alike, budget));
  const at::Tensor best = (coding.residuals <= noise.tolerance).nonzero().squeeze(1);
  const double lopsided =
      noise.is_rounding() ? 1 : lopsidedness(residuals_of(dictionary, few.subset(best), coding.codes.select(best)));
  return clear >= kLeastClear && contrast <= kLargestContrast && lopsided <= kMostLopsided;
}

}  // namespace ds2p::internal
