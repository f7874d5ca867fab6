#include <ds2p/experiments/assumptions.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <span>

#include <ATen/ATen.h>

#include <ds2p/report/page/table.h>

namespace ds2p::internal {
namespace {

constexpr double kRipLimit = 0.1;
// How many standard errors from zero the mean weight may lie.
constexpr double kMeanSlack = 4;
constexpr double kLeastSingularShare = 1e-6;

// From the best to the worst.
enum class Status : uint8_t { kHolds, kUnchecked, kFails };
constexpr std::array<std::string_view, 3> names(Status /*tag*/) { return {"holds", "cannot be checked", "fails"}; }

struct Check {
  Status status;
  std::string reason;
};

using Factors = std::span<const Factor>;

Status holds_if(bool condition) { return condition ? Status::kHolds : Status::kFails; }

// The worst over the factors, with the reasons of those that have that status.
Check of_all(Factors factors, const std::function<Check(const Factor&)>& test) {
  if (factors.empty()) return {Status::kHolds, "there is no inner layer"};
  Check all{Status::kHolds, ""};
  for (const Factor& factor : factors) {
    const Check one = test(factor);
    if (one.status > all.status) all = {one.status, ""};
    if (one.status == all.status)
      all.reason += fmt::format("{}{}: {}", all.reason.empty() ? "" : "; ", factor.span.label(), one.reason);
  }
  return all;
}

ProofConstants constants_of(const Factor& factor) {
  return proof_constants(factor.sparsity, factor.atoms.size(1), factor.mu());
}

Check rip_is_small(const Factor& factor) {
  const auto [low, high] = factor.rip;
  if (low >= kRipLimit) return {Status::kFails, fmt::format("δ ≥ {}", brief(low))};
  if (high < kRipLimit) return {Status::kHolds, fmt::format("δ ≤ {}", brief(high))};
  return {Status::kUnchecked, fmt::format("{} ≤ δ ≤ {}", brief(low), brief(high))};
}

// The paper leaves μ free here. A large one counts against the sparsity cap and the schedule instead.
Check norm_is_bounded(const Factor& factor) { return {Status::kHolds, fmt::format("with μ = {}", brief(factor.mu()))}; }

Check has_full_rank(const Factor& factor) {
  const bool tall = factor.atoms.size(0) >= factor.atoms.size(1);
  const double share = tall ? factor.singular.low / factor.singular.high : 0;
  if (share > kLeastSingularShare) return {Status::kHolds, fmt::format("with μ = {}", brief(share * factor.mu()))};
  return {Status::kFails, "its atoms do not span the layer above"};
}

Check pattern_is_even(const Factor& factor) {
  const at::Tensor pattern = factor.atoms.ne(0).to(at::kDouble);
  const double norm = singular_range(pattern).high;
  const double cap = 2 * pattern.sum(1).max().item<double>() * std::sqrt(1.0 * pattern.size(0) / pattern.size(1));
  return {holds_if(norm <= cap), fmt::format("{} against {}", brief(norm), brief(cap))};
}

// Unit atoms give the variance and the bound that are asked for, which leaves the mean.
Check weights_are_centred(const Factor& factor) {
  const auto errors = (factor.atoms.sum() / factor.atoms.norm()).abs().item<double>();
  return {holds_if(errors <= kMeanSlack), fmt::format("the mean is {} standard errors from 0", brief(errors))};
}

Check is_sparse_enough(const Factor& factor) {
  const double cap = constants_of(factor).sparsity_cap;
  return {factor.sparsity > cap ? Status::kFails : Status::kUnchecked,
          fmt::format("{} against {}", factor.sparsity, brief(cap))};
}

Check is_near_truth(const Factor& factor) {
  if (!factor.error) return {Status::kUnchecked, "there is no truth"};
  const double distance = 2 * std::sin(std::asin(std::min(*factor.error, 1.0)) / 2);
  const double radius = constants_of(factor).radius;
  return {holds_if(distance <= radius), fmt::format("{} against {}", brief(distance), brief(radius))};
}

Check schedule_falls(const Factor& factor) {
  const double ratio = constants_of(factor).ratio;
  return {holds_if(ratio < 1), fmt::format("a ratio of {}", brief(ratio))};
}

Check sample_law(double samples) { return {Status::kUnchecked, fmt::format("a scaling law: {}", brief(samples))}; }

}  // namespace

Json check_assumptions(const Shape& shape, const std::vector<Factor>& layers, const std::vector<Factor>& products) {
  const Factors inner = Factors(layers).first(layers.size() - 1);
  const Check needs_codes{Status::kUnchecked, "a model holds no codes"};
  const auto width_law = [](const Factor& layer) {
    const double width = forward_law(layer.atoms.size(1), layer.atoms.ne(0).sum(1).max().item<int64_t>());
    return Check{Status::kUnchecked, fmt::format("{} against a scaling law of {}", layer.atoms.size(0), brief(width))};
  };
  Json records = Json::array();
  const auto add = [&](const char* name, const char* subject, const Check& check) {
    records.push_back({{"name", name}, {"asks", subject}, {"status", name_of(check.status)}, {"reason", check.reason}});
  };
  add("A1", "RIP constant below 0.1", of_all(products, rip_is_small));
  add("A2", "norm at most μ√(r/d)", of_all(products, norm_is_bounded));
  add("A3a", "bounded coefficients", needs_codes);
  add("A3b", "inner weights of mean 0", of_all(inner, weights_are_centred));
  add("A4", "sparsity cap, at c = 1", of_all(products, is_sparse_enough));
  add("A5a", "enough samples", sample_law(forward_law(shape.atoms.front(), shape.sparsity.front())));
  add("A5b", "wide enough layers", of_all(inner, width_law));
  add("A6", "near the truth, as a start", of_all(products, is_near_truth));
  add("A7", "an ε that falls", of_all(products, schedule_falls));
  add("B1", "RIP constant below 0.1", of_all(layers, rip_is_small));
  add("B2a", "norm at most μ√(r/d)", of_all(layers, norm_is_bounded));
  add("B2b", "σ_min at least μ√(r/d)", of_all(inner, has_full_rank));
  add("B2c", "cap on the pattern's norm", of_all(inner, pattern_is_even));
  add("B3", "bounded, centred coefficients", needs_codes);
  add("B4", "sparsity cap, at c = 1", of_all(layers, is_sparse_enough));
  add("B5", "enough samples", sample_law(backward_law(shape)));
  add("B6", "near the truth, as a start", of_all(layers, is_near_truth));
  add("B7", "an ε that falls", of_all(layers, schedule_falls));
  return records;
}

}  // namespace ds2p::internal
