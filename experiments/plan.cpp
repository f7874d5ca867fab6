#include <ds2p/experiments/plan.h>

#include <algorithm>
#include <cmath>

#include <ds2p/analysis/theory/theory.h>
#include <ds2p/experiments/sample_needs.h>

namespace ds2p::internal {
namespace {

// An atom with fewer users than this is fitted to them, whatever it is.
constexpr int64_t kLeastUses = 3;
// A recommendation lies so many scatters above the fitted median, and leaves at most this chance of a rare atom.
constexpr double kScatters = 3;
constexpr double kRareChance = 0.02;
constexpr double kMegabyte = 1e6;
// A run holds LibTorch, and working copies of each array.
constexpr double kProgramMegabytes = 150;
constexpr double kCopies = 3;

int64_t length_of(const PlanOptions& options, int64_t l) {
  return l + 1 < options.depth() ? options.atoms[l + 1] : options.features;
}

// Up to two digits, since more would claim a precision that the fit lacks.
int64_t rounded_up(double count) {
  const double unit = std::pow(10, std::max(std::floor(std::log10(count)) - 1, 0.0));
  return std::llround(std::ceil(count / unit) * unit);
}

int64_t recommendation(const Shape& shape, const SampleFit& fit) {
  const auto widest = static_cast<double>(std::ranges::max(shape.atoms));
  double count = std::max(fit.median(shape) * std::exp(kScatters * fit.scatter()), widest);
  while (rare_atom_chance(shape.atoms.front(), shape.sparsity.front(), std::llround(count), kLeastUses) > kRareChance)
    count *= 1.02;
  return rounded_up(count);
}

// The deepest atoms are used by samples, and the others by the atoms below.
int64_t users_of(const Shape& shape, int64_t l, int64_t samples) { return l == 0 ? samples : shape.atoms[l - 1]; }

double rare_chance(const Shape& shape, int64_t l, int64_t samples) {
  return rare_atom_chance(shape.atoms[l], shape.sparsity[l], users_of(shape, l, samples), kLeastUses);
}

Json layer_record(const PlanOptions& options, int64_t l, int64_t samples) {
  const bool inner = l + 1 < options.depth();
  const double order = 2.0 * options.hidden_sparsity(l);
  return {{"layer", l + 1},
          {"atoms", options.atoms[l]},
          {"length", length_of(options, l)},
          {"nonzeros_in_an_atom", inner ? options.atom_sparsity(l) : options.features},
          {"nonzeros_in_its_codes", options.hidden_sparsity(l)},
          {"mean_uses_of_an_atom", 1.0 * users_of(options, l, samples) * options.sparsity[l] / options.atoms[l]},
          {"chance_of_a_rare_atom", rare_chance(options, l, samples)},
          {"scaling_law_for_atoms", inner ? Json(forward_law(options.atoms[l + 1], options.sparsity[l + 1])) : Json()},
          {"scaling_law_for_length", order * (1 + std::log(std::max(options.atoms[l] / order, 1.0)))}};
}

Json proof_record(const char* route, int64_t l, int64_t atoms, int64_t length, int64_t sparsity) {
  // The spectral norm of random unit atoms is about 1 + √(atoms/length).
  const double mu = 1 + std::sqrt(1.0 * length / atoms);
  const ProofConstants constants = proof_constants(sparsity, length, mu);
  return {{"stage", fmt::format("{} {}", route, l + 1)},
          {"sparsity", sparsity},
          {"mu_of_random_atoms", mu},
          {"start_radius_and_first_epsilon", constants.radius},
          {"threshold_over_epsilon", constants.threshold},
          {"ratio_of_epsilons", constants.ratio},
          {"scaling_law_for_sparsity", constants.sparsity_cap}};
}

// In float32. A code's entry also has an index.
Json memory_record(const PlanOptions& options, int64_t samples) {
  double weights = 0;
  for (int64_t l = 0; l < options.depth(); ++l) weights += 1.0 * options.atoms[l] * length_of(options, l);
  const auto widest = static_cast<double>(std::ranges::max(options.atoms));
  Json arrays{{"data", 4.0 * samples * options.features / kMegabyte},
              {"model", 4 * weights / kMegabyte},
              {"codes", 8.0 * samples * options.hidden_sparsity(options.depth() - 1) / kMegabyte},
              {"gram_matrix", 4 * widest * widest / kMegabyte},
              {"autoencoder_gradients_and_moments", 3 * 4 * weights / kMegabyte}};
  double total = kProgramMegabytes;
  for (const Json& size : arrays) total += kCopies * size.get<double>();
  arrays["whole_run"] = total;
  return arrays;
}

// A fit sees only the seeds that recovered, so this says how far to trust it.
std::string record_of(const std::vector<SampleNeed>& needs, const std::string& learner) {
  int64_t recovered = 0;
  int64_t tried = 0;
  for (const SampleNeed& need : needs) {
    if (need.learner != learner) continue;
    recovered += std::ssize(need.least);
    tried += need.seeds;
  }
  return fmt::format("{} of {}", recovered, tried);
}

bool is_within(const std::vector<SampleNeed>& needs, const PlanOptions& options) {
  const auto spans = [&](const auto& size) {
    const auto [least, most] = std::ranges::minmax(needs, {}, size);
    return size(least) <= size(options) && size(options) <= size(most);
  };
  return spans([](const auto& shape) { return shape.atoms.front(); }) &&
         spans([](const auto& shape) { return shape.sparsity.front(); }) &&
         spans([](const auto& shape) { return shape.depth(); }) &&
         spans([](const auto& shape) { return shape.features; });
}

Json warnings(const PlanOptions& options, const std::vector<SampleNeed>& needs) {
  constexpr double kLikely = 0.1;
  constexpr int64_t kFeaturesAnEntry = 8;
  Json lines = Json::array();
  if (!is_within(needs, options)) lines.push_back("This shape lies outside those measured, so the fit extrapolates.");
  if (kFeaturesAnEntry * options.sparsity.front() > options.features)
    lines.push_back("Codes this dense, for so few features, may not be found from any number of samples.");
  for (int64_t l = 1; l < options.depth(); ++l) {
    if (rare_chance(options, l, 0) > kLikely) {
      lines.push_back(fmt::format(
          "If supports are random, an atom of layer {} may well be too rare to identify. More samples do not help: "
          "widen layer {}, or give its atoms more non-zeros.",
          l + 1, l));
    }
  }
  return lines;
}

}  // namespace

Json plan(const PlanOptions& options) {
  validate(options);
  Shape{options.atoms, options.sparsity}.check(options.features);
  require(options.sparsity.front() <= options.features, "sparsity[0] is {}, above the {} features",
          options.sparsity.front(), options.features);
  const std::vector<SampleNeed> needs = shipped_needs();
  const int64_t recommended = recommendation(options, SampleFit(needs, kColdStart));
  const int64_t samples = options.samples.value_or(recommended);

  Json result{{"recommended_samples", recommended}, {"planned_samples", samples}};
  double all_common = 1;
  for (int64_t l = 0; l < options.depth(); ++l) all_common *= 1 - rare_chance(options, l, samples);
  result["chance_of_a_rare_atom"] = 1 - all_common;
  for (int64_t l = 0; l < options.depth(); ++l) result["layers"].push_back(layer_record(options, l, samples));
  for (const std::string& learner : learners_of(needs)) {
    const SampleFit fit(needs, learner);
    result["fitted_samples"].push_back({{"learner", learner},
                                        {"half_recover", rounded_up(fit.median(options))},
                                        {"recommended", recommendation(options, fit)},
                                        {"measured_runs_that_ever_recovered", record_of(needs, learner)}});
  }
  result["scaling_laws_for_samples"] = {
      {"coupon_collector_floor", coupon_floor(options.atoms.front(), options.sparsity.front())},
      {"forward_upper_bound", forward_law(options.atoms.front(), options.sparsity.front())},
      {"backward_upper_bound", backward_law(options)},
      {"their_chance_of_success", std::pow(1 - 2 * kLayerFailure, options.depth())}};
  Json& proof = result["proof_constants"];
  for (int64_t l = 0; l < options.depth(); ++l)
    proof.push_back(proof_record("forward", l, options.atoms[l], options.features, options.sparsity[l]));
  for (int64_t l = options.depth() - 1; l >= 0 && options.depth() > 1; --l)
    proof.push_back(proof_record("backward", l, options.atoms[l], length_of(options, l), options.hidden_sparsity(l)));
  result["megabytes"] = memory_record(options, samples);
  result["warnings"] = warnings(options, needs);
  result["notes"] = {
      "The recommendation is for `ds2p train` from the data alone, fitted to noiseless data that follows the model.",
      "A scaling law's unknown constant is taken as 1, so it gives growth, not a count.",
      fmt::format("An atom is rare if fewer than {} samples, or atoms of the layer below, use it.", kLeastUses),
      "The proof's ε falls only at a ratio below 1. The learners use a schedule of their own.",
      "Arrays are in float32. The whole run is a rough estimate, and large data is streamed, so it needs less."};
  return result;
}

}  // namespace ds2p::internal
