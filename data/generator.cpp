#include <ds2p/data/generator.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/model.h>
#include <ds2p/core/random.h>
#include <ds2p/core/runtime/memory.h>
#include <ds2p/core/runtime/parallel.h>

namespace ds2p {

using namespace internal;

namespace {

constexpr int64_t kLeastUses = 3;
constexpr int kRepairRounds = 100;

using Entries = std::vector<std::pair<int64_t, double>>;

double draw(Law law, Random& random) {
  if (law == Law::kGaussian) return random.normal();
  const double sign = random.sign();
  return law == Law::kSign ? sign : sign * (1 + random.uniform());
}

Entries draw_entries(int64_t count, int64_t bound, Law law, bool positive, Random& random) {
  Entries entries;
  for (const int64_t place : random.choose(count, bound)) {
    const double value = draw(law, random);
    entries.emplace_back(place, positive ? std::abs(value) : value);
  }
  std::ranges::sort(entries);
  return entries;
}

// Hands each column that too few atoms use an entry from one that has some to spare.
bool spread_uses(std::vector<Entries>& atoms, int64_t columns, Random& random) {
  std::vector<int64_t> uses(columns);
  for (const Entries& atom : atoms) {
    for (const auto& entry : atom) ++uses[entry.first];
  }
  if (std::ssize(atoms) * std::ssize(atoms.front()) < kLeastUses * columns) return false;
  bool changed = false;
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t tries = 0; uses[column] < kLeastUses && tries < 10 * std::ssize(atoms); ++tries) {
      Entries& atom = atoms[random.below(std::ssize(atoms))];
      int64_t& place = atom[random.below(std::ssize(atom))].first;
      if (uses[place] <= kLeastUses || std::ranges::count(atom, column, &Entries::value_type::first) > 0) continue;
      --uses[std::exchange(place, column)];
      ++uses[column];
      std::ranges::sort(atom);
      changed = true;
    }
  }
  return changed;
}

// The atoms that repeat an earlier one up to scale.
std::vector<size_t> repeats(const std::vector<Entries>& atoms) {
  std::set<Entries> seen;
  std::vector<size_t> found;
  for (size_t i = 0; i < atoms.size(); ++i) {
    Entries shape = atoms[i];
    for (auto& entry : shape) entry.second /= atoms[i].front().second;
    if (!seen.insert(shape).second) found.push_back(i);
  }
  return found;
}

at::Tensor inner_layer(const GeneratorOptions& options, int64_t layer, int64_t seed) {
  Random random(seed, "inner layer", layer);
  const int64_t columns = options.atoms[layer + 1];
  const auto draw_atom = [&] {
    return draw_entries(options.sparsity[layer + 1], columns, options.inner_weights,
                        options.nonnegative == Nonnegative::kAll, random);
  };
  std::vector<Entries> atoms(options.atoms[layer]);
  std::ranges::generate(atoms, draw_atom);
  for (int round = 0; options.identifiable && round < kRepairRounds; ++round) {
    const std::vector<size_t> repeated = repeats(atoms);
    for (const size_t i : repeated) atoms[i] = draw_atom();
    if (!spread_uses(atoms, columns, random) && repeated.empty()) break;
  }
  const at::Tensor dictionary = at::zeros({std::ssize(atoms), columns}, at::kDouble);
  auto values = dictionary.accessor<double, 2>();
  for (int64_t i = 0; i < std::ssize(atoms); ++i) {
    for (const auto& [column, value] : atoms[i]) values[i][column] = value;
  }
  return unit_rows(dictionary);
}

double amplitude(double snr) { return std::pow(10, -snr / 20); }

}  // namespace

Generator::Generator(GeneratorOptions options, int64_t seed) : options_(std::move(options)), seed_(seed) {
  validate(options_, "generator");
  Shape{options_.atoms, options_.sparsity}.check(options_.features, "generator.");
  constexpr double kCopies = 2;
  require_memory({{kCopies * sizeof(double) * Shape{options_.atoms}.weights(options_.features), "the true atoms",
                   "lower generator.atoms or generator.features"}});
  const SerialScope serial;
  for (int64_t l = 0; l + 1 < std::ssize(options_.atoms); ++l) truth_.push_back(inner_layer(options_, l, seed));
  truth_.push_back(unit_rows(normal_rows(at::arange(options_.atoms.back()), options_.features, seed, "outer layer")));
  product_ = product(truth_);
  if (const auto snr = options_.snr) {
    // Non-negative codes make the atoms' energies add unevenly, so the power is measured rather than derived.
    constexpr int64_t kPowerSamples = 8192;
    noise_ = amplitude(*snr) * source(0, kPowerSamples).cached().all().square().mean().sqrt().item<double>();
  }
}

SparseCodes Generator::codes(const at::Tensor& indices) const {
  const int64_t sparsity = options_.sparsity.front();
  std::vector<int32_t> places;
  std::vector<double> values;
  const auto samples = indices.accessor<int64_t, 1>();
  for (int64_t i = 0; i < samples.size(0); ++i) {
    Random random(seed_, "code", samples[i]);
    for (const auto& [place, value] : draw_entries(sparsity, options_.atoms.front(), options_.coefficients,
                                                   options_.nonnegative != Nonnegative::kNone, random)) {
      places.push_back(static_cast<int32_t>(place));
      values.push_back(value);
    }
  }
  return {at::arange(samples.size(0) + 1) * sparsity, at::tensor(places), at::tensor(values), options_.atoms.front()};
}

at::Tensor Generator::signals(const at::Tensor& indices) const {
  const SparseCodes mixtures = codes(indices);
  const at::Tensor terms = product_.index_select(0, mixtures.indices) * mixtures.values.unsqueeze(1);
  const at::Tensor clean = terms.view({indices.size(0), options_.sparsity.front(), options_.features}).sum(1);
  return noise_ > 0 ? clean + noise_ * normal_rows(indices, options_.features, seed_, "noise") : clean;
}

Source Generator::source(int64_t begin, int64_t end) const {
  return {end - begin, options_.features,
          [generator = *this, begin](const at::Tensor& indices) { return generator.signals(indices + begin); }};
}

Dictionaries warm_start(const Dictionaries& truth, double snr, int64_t seed) {
  Dictionaries start = normalised(truth);
  for (size_t l = 0; l < start.size(); ++l) {
    const int64_t length = start[l].size(1);
    const at::Tensor noise = normal_rows(at::arange(start[l].size(0)), length, seed, fmt::format("start {}", l));
    start[l] = unit_rows(start[l] + amplitude(snr) / std::sqrt(length) * noise.to(start[l].options()));
  }
  return start;
}

}  // namespace ds2p
