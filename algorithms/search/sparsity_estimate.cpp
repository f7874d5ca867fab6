#include <ds2p/algorithms/search/sparsity_estimate.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/sparsity_trial.h>
#include <ds2p/core/linalg/draws.h>

namespace ds2p::internal {

namespace {

double total_variance(const at::Tensor& signals) {
  return (signals - signals.mean(0)).to(at::kDouble).square().sum().item<double>();
}

double squares_left(const at::Tensor& dictionary, const at::Tensor& signals, const CodeBudget& budget) {
  return code_all(dictionary, signals, greedy_options(dictionary, budget)).residuals.square().sum().item<double>();
}

}  // namespace

int64_t knee_length(const at::Tensor& dictionary, const at::Tensor& signals, int64_t most, bool nonnegative) {
  const at::Tensor mixtures = dense_mixtures(signals);

  // How far each further atom lowers the logarithm of the median residual, beyond chance.
  std::vector<double> drops;
  double lead = 0;
  most = greedy_options(dictionary, {std::clamp<int64_t>(signals.size(1) / 2, 1, most)}).sparsity;
  for (int64_t length = 1; length <= most; ++length) {
    const CodeBudget budget{length, nonnegative};
    const double before = std::exchange(
        lead, std::log(median_left(dictionary, mixtures, budget) / median_left(dictionary, signals, budget)));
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

int64_t dense_length(const at::Tensor& dictionary, const at::Tensor& signals, bool nonnegative) {
  return std::max(paying_length(dictionary, signals, nonnegative), greedy_options(dictionary, {2}).sparsity);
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

bool LengthGuess::revise(const at::Tensor& dictionary, const at::Tensor& signals, CodeBudget& budget) {
  // Each gives the search a new start, and the estimates of data that is not sparse never settle.
  constexpr int64_t kMostRevisions = 6;
  if (revisions_ >= kMostRevisions) return false;
  int64_t length = 0;
  if (explain_) {
    length = explaining_length(dictionary, signals, *explain_, budget.nonnegative);
  } else if (dense_) {
    length = dense_length(dictionary, signals, budget.nonnegative);
  } else {
    length = knee_length(dictionary, signals, 2 * budget.sparsity + 2, budget.nonnegative);
  }
  // The fit of long codes changes little with their length, unless the data is sparse.
  if (std::abs(length - budget.sparsity) <= (dense_ || explain_ ? budget.sparsity / 8 : 0)) return false;
  budget.sparsity = length;
  ++revisions_;
  return true;
}

}  // namespace ds2p::internal
