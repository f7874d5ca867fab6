#include <ds2p/algorithms/search/sparsity_estimate.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/algorithms/coding/reduction.h>
#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/linalg/rows.h>

namespace ds2p::internal {

int64_t estimate_sparsity(const at::Tensor& dictionary, const Source& samples, int64_t most, bool nonnegative) {
  constexpr int64_t kSamples = 256;
  constexpr double kNothingLeft = 1e-3;
  const at::Tensor signals = samples.sample(kSamples, Random(0, "sparsity")).all();
  const int64_t count = signals.size(0);
  const at::Tensor mixtures = normal_rows(at::arange(count), count, 0, "mixtures").to(signals.dtype()).mm(signals);
  const at::Tensor both = unit_rows(at::cat({signals, mixtures}));

  // How far each further atom lowers the logarithm of the median residual, beyond chance.
  std::vector<double> drops;
  double lead = 0;
  most = greedy_options(dictionary, {std::clamp<int64_t>(samples.features() / 2, 1, most)}).sparsity;
  for (int64_t length = 1; length <= most; ++length) {
    const at::Tensor left = pruned_omp(dictionary, both, {length, nonnegative}).residuals;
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

SparsityTrial try_sparsity(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget) {
  // Fewer where a code costs a great many multiply-adds.
  constexpr int64_t kWork = 5'000'000'000;
  constexpr int64_t kLeast = 96;
  constexpr int64_t kMost = 512;
  const int64_t count = std::clamp(kWork / budget.sparsity / dictionary.numel(), kLeast, kMost);
  constexpr double kNothingLeft = 0.01;

  // The last atom within the budget lowers the logarithm of the residual this many times as far as the next does.
  constexpr double kKnee = 3;
  const Reduction small = reduced(dictionary, samples.sample(count, Random(0, "trial")));
  const at::Tensor signals = unit_rows(small.samples.gathered());
  const auto left = [&](int64_t length) {
    return length == 0
               ? 1
               : pruned_omp(small.dictionary, signals, {length, budget.nonnegative}).residuals.median().item<double>();
  };
  const double residual = left(budget.sparsity);
  return {residual, residual < kNothingLeft || std::log(left(budget.sparsity - 1) / residual) >
                                                   kKnee * std::log(residual / left(budget.sparsity + 1))};
}

}  // namespace ds2p::internal
