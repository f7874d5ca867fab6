#include <ds2p/algorithms/search/sparsity_estimate.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/algorithms/coding/reduction.h>
#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/linalg/rows.h>

namespace ds2p::internal {

namespace {

// In sparse data, the last atom of a code does this many times as much as the next one would.
constexpr double kKnee = 3;

double total_variance(const at::Tensor& signals) {
  return (signals - signals.mean(0)).to(at::kDouble).square().sum().item<double>();
}

double squares_left(const at::Tensor& dictionary, const at::Tensor& signals, const CodeBudget& budget) {
  return code_all(dictionary, signals, greedy_options(dictionary, budget)).residuals.square().sum().item<double>();
}

// What the atom after `length` saves, over what it costs, if the residuals' energy falls by the factor `fall`.
double payoff(const at::Tensor& dictionary, int64_t length, double fall) {
  return static_cast<double>(dictionary.size(1) - length - 1) / 2 * std::log(fall) / std::log(dictionary.size(0) + 1);
}

}  // namespace

int64_t knee_length(const at::Tensor& dictionary, const at::Tensor& signals, int64_t most, bool nonnegative) {
  const int64_t count = signals.size(0);

  const at::Tensor both = unit_rows(at::cat({signals, dense_mixtures(signals)}));

  // How far each further atom lowers the logarithm of the median residual, beyond chance.
  std::vector<double> drops;
  double lead = 0;
  most = greedy_options(dictionary, {std::clamp<int64_t>(signals.size(1) / 2, 1, most)}).sparsity;
  for (int64_t length = 1; length <= most; ++length) {
    const at::Tensor left = pruned_omp(dictionary, both, {length, nonnegative}).residuals;
    const auto log_median = [&](int64_t begin) {
      return std::log(std::max(left.slice(0, begin, begin + count).median().item<double>(), kExplainedResidual));
    };
    const double before = std::exchange(lead, log_median(count) - log_median(0));
    drops.push_back(lead - before);
  }
  const double largest = std::ranges::max(drops);
  while (drops.size() > 1 && drops.back() < largest / 2) drops.pop_back();
  return std::ssize(drops);
}

int64_t paying_length(const at::Tensor& dictionary, const at::Tensor& signals, bool nonnegative) {
  constexpr double kNegligible = 1e-4;
  const double enough = kNegligible * total_variance(signals);
  const int64_t most = greedy_options(dictionary, {std::max<int64_t>(signals.size(1) / 2, 1)}).sparsity;
  int64_t length = 1;
  double left = squares_left(dictionary, signals, {length, nonnegative});
  while (length < most && left > enough) {
    // Long codes are tried sparingly.
    const int64_t next = std::min(length + 1 + length / 8, most);
    const double before = std::exchange(left, squares_left(dictionary, signals, {next, nonnegative}));
    if (payoff(dictionary, length, before / left) < static_cast<double>(next - length)) break;
    length = next;
  }
  return length;
}

int64_t explaining_length(const at::Tensor& dictionary, const at::Tensor& signals, double share, bool nonnegative) {
  const double allowed = (1 - share) * total_variance(signals);
  const auto falls_short = [&](int64_t length) {
    return squares_left(dictionary, signals, {length, nonnegative}) > allowed;
  };
  const int64_t longest = std::min(dictionary.size(0), dictionary.size(1));
  int64_t enough = 1;
  while (enough < longest && falls_short(enough)) enough *= 2;
  const auto untried = std::views::iota(enough / 2 + 1, std::max(std::min(enough, longest), enough / 2 + 1));
  return *std::ranges::partition_point(untried, falls_short);
}

bool codes_end(const at::Tensor& dictionary, const Source& samples, const Coding& coding, const CodeBudget& budget) {
  if (coding.residuals.median().item<double>() < kExplainedResidual) return true;
  const at::Tensor rows =
      (coding.codes.offsets.diff() == budget.sparsity).nonzero().squeeze(1).slice(0, 0, Source::kBlockRows);
  if (rows.numel() == 0) return true;
  const Coding own = coding.select(rows);
  const at::Tensor longer =
      pruned_omp(dictionary, samples.subset(rows), {budget.sparsity + 1, budget.nonnegative}).residuals;
  const at::Tensor weakest = own.codes.values.view({-1, budget.sparsity}).square().amin(1);
  const auto fall = (own.residuals / longer).square().nanmedian().item<double>();
  const auto next = ((own.residuals.square() - longer.square()) / weakest).median().item<double>();

  return payoff(dictionary, budget.sparsity, fall) < 1 && next * kKnee * kKnee < 1;
}

bool LengthGuess::revise(const at::Tensor& dictionary, const at::Tensor& signals, CodeBudget& budget) {
  // Each gives the search a new start, and the estimates of data that is not sparse never settle.
  constexpr int64_t kMostRevisions = 6;
  if (revisions_ >= kMostRevisions) return false;
  int64_t length = 0;
  if (explain_) {
    length = explaining_length(dictionary, signals, *explain_, budget.nonnegative);
  } else if (dense_) {
    // Atoms that were fitted to codes of one entry are cluster centres, beside which no second one seems to pay.
    length = std::max(paying_length(dictionary, signals, budget.nonnegative), greedy_options(dictionary, {2}).sparsity);
  } else {
    length = knee_length(dictionary, signals, 2 * budget.sparsity + 2, budget.nonnegative);
  }
  // The fit of long codes changes little with their length, unless the data is sparse.
  if (std::abs(length - budget.sparsity) <= (dense_ || explain_ ? budget.sparsity / 8 : 0)) return false;
  budget.sparsity = length;
  ++revisions_;
  return true;
}

SparsityTrial try_sparsity(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget) {
  // Fewer where a code costs a great many multiply-adds.
  constexpr int64_t kWork = 5'000'000'000;
  constexpr int64_t kLeast = 96;
  constexpr int64_t kMost = 512;
  const int64_t count = std::clamp(kWork / budget.sparsity / dictionary.numel(), kLeast, kMost);
  constexpr double kLittleLeft = 0.01;

  const Reduction small = reduced(dictionary, samples.sample(count, Random(0, "trial")));
  const at::Tensor signals = unit_rows(small.samples.gathered());
  const auto left = [&](int64_t length) {
    return length == 0
               ? 1
               : pruned_omp(small.dictionary, signals, {length, budget.nonnegative}).residuals.median().item<double>();
  };
  const double residual = left(budget.sparsity);
  return {residual, residual < kLittleLeft || std::log(left(budget.sparsity - 1) / residual) >
                                                  kKnee * std::log(residual / left(budget.sparsity + 1))};
}

}  // namespace ds2p::internal
