#include <ds2p/algorithms/budget_fit.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/random.h>

namespace ds2p {
namespace {

// More than this many samples that stand out are not the coder's doing.
constexpr int64_t kLeastRetried = 64;
constexpr int64_t kRetriedShare = 20;

Coding pruned(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
              const CoderOptions& options) {
  const SparseCoder coder(dictionary, samples.size());
  return code_blocks(dictionary, samples, [&](const at::Tensor& signals, const Block& /*block*/) {
    SparseCodes codes = coder.encode(signals, options);
    if (std::holds_alternative<LassoOptions>(options)) codes = refit(dictionary, signals, codes, budget.nonnegative);
    return refit(dictionary, signals, codes.keep_largest(budget.sparsity), budget.nonnegative);
  });
}

OmpOptions greedy_to(int64_t length, const at::Tensor& dictionary, const CodeBudget& budget) {
  // Past half the features, any signal is fitted and the largest coefficients mean little.
  const int64_t most = std::max(budget.sparsity, dictionary.size(1) / 2);
  return greedy_options(dictionary, {std::min(length, most), true, budget.nonnegative});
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
  OmpOptions greedy = greedy_to(2 * budget.sparsity + 16, dictionary, budget);
  greedy.tolerance = noise;
  const LassoOptions path{.tolerance = noise, .max_atoms = greedy.sparsity, .nonnegative = budget.nonnegative};
  for (const CoderOptions& options : {CoderOptions(path), CoderOptions(greedy)}) {
    hard = hard.masked_select(coding.residuals.index_select(0, hard) > noise);
    if (hard.numel() > 0) coding = coding.improve(hard, pruned(dictionary, samples.subset(hard), budget, options), 0);
  }
  return coding;
}

BudgetFit fit_to_budget(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget,
                        double least_tolerance) {
  BudgetFit fit{pruned_omp(dictionary, samples, budget)};
  fit.noise = std::get<0>(fit.coding.residuals.kthvalue(ceil_div(samples.size(), 4))).item<double>();
  // The norm of Gaussian noise spreads by 1/√(2·freedom) of itself. This is some seven times that.
  const auto freedom = static_cast<double>(std::max<int64_t>(samples.features() - budget.sparsity, 1));
  fit.tolerance = std::max(fit.noise * (1.3 + 5 / std::sqrt(freedom)), least_tolerance);

  const int64_t count = std::min(fit.unexplained().numel(), std::max(samples.size() / kRetriedShare, kLeastRetried));
  fit.coding = recode_hard(dictionary, samples, budget, fit.coding, std::get<1>(fit.coding.residuals.topk(count)),
                           std::max(fit.noise, least_tolerance / 10));
  return fit;
}

int64_t estimate_sparsity(const at::Tensor& dictionary, const Source& samples, int64_t most, bool nonnegative) {
  constexpr int64_t kSamples = 256;
  constexpr double kNothingLeft = 1e-3;
  const int64_t count = std::min(kSamples, samples.size());
  const at::Tensor signals = samples.rows(at::tensor(Random(0, "sparsity").choose(count, samples.size())));
  const at::Tensor mixtures = normal_rows(at::arange(count), count, 0, "mixtures").to(signals.dtype()).mm(signals);
  const at::Tensor both = unit_rows(at::cat({signals, mixtures}));

  // How far each further atom lowers the logarithm of the median residual, beyond chance.
  std::vector<double> drops;
  double lead = 0;
  most = greedy_options(dictionary, {std::clamp<int64_t>(samples.features() / 2, 1, most)}).sparsity;
  for (int64_t length = 1; length <= most; ++length) {
    const at::Tensor left = pruned_omp(dictionary, both, {length, true, nonnegative}).residuals;
    const auto log_median = [&](int64_t begin) {
      return std::log(std::max(left.slice(0, begin, begin + count).median().item<double>(), kNothingLeft));
    };
    const double before = std::exchange(lead, log_median(count) - log_median(0));
    drops.push_back(lead - before);
  }
  const double largest = std::ranges::max(drops);
  while (drops.size() > 1 && drops.back() < largest / 2) drops.pop_back();
  return std::ssize(drops);
}

Source bounded_sample(const Source& samples, int64_t atoms, int64_t sparsity, int64_t seed) {
  constexpr int64_t kUses = 50;
  constexpr int64_t kLeastRows = 8192;
  constexpr int64_t kMostValues = int64_t{1} << 25;
  const int64_t wanted = std::max(kUses * atoms / sparsity, kLeastRows);
  const int64_t rows = std::min(wanted, std::max<int64_t>(kMostValues / samples.features(), 1));
  const Source picked =
      samples.size() <= rows
          ? samples
          : samples.subset(at::tensor(Random(seed, "bounded sample").choose(rows, samples.size())).msort());
  return Source(picked.gathered()).divided(picked.division());
}

}  // namespace ds2p
