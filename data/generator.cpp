#include <ds2p/data/generator.h>

#include <algorithm>
#include <cmath>
#include <numeric>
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
constexpr double kZipfShift = 10;
constexpr double kJunkLevel = 3;

using Entries = std::vector<std::pair<int64_t, double>>;

double draw(Law law, Random& random) {
  if (law == Law::kGaussian) return random.normal();
  const double sign = random.sign();
  return law == Law::kSign ? sign : sign * (1 + random.uniform());
}

// By the gaps between the events of a Poisson process.
int64_t draw_length(int64_t mean, Random& random) {
  int64_t count = -1;
  auto left = static_cast<double>(mean);
  for (; left > 0; ++count) left += std::log(1 - random.uniform());
  return count;
}

// `count` different places. `odds` are cumulative, and a place that is taken passes its turn to the next.
std::vector<int64_t> choose_by_odds(int64_t count, const std::vector<double>& odds, Random& random) {
  std::set<int64_t> chosen;
  while (std::ssize(chosen) < count) {
    int64_t place = std::ranges::lower_bound(odds, random.uniform() * odds.back()) - odds.begin();
    while (!chosen.insert(place).second) place = (place + 1) % std::ssize(odds);
  }
  return {chosen.begin(), chosen.end()};
}

Entries draw_entries(const std::vector<int64_t>& places, Law law, bool positive, Random& random) {
  Entries entries;
  for (const int64_t place : places) {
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
  if (std::reduce(uses.begin(), uses.end()) < kLeastUses * columns) return false;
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
    const int64_t most = options.sparsity[layer + 1];
    const int64_t least = std::min(options.least_inner_sparsity.value_or(most), most);
    const int64_t count = least < most ? least + random.below(most - least + 1) : most;
    return draw_entries(random.choose(count, columns), options.inner_weights, options.nonnegative == Nonnegative::kAll,
                        random);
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

at::Tensor mixtures_of(const SparseCodes& codes, const at::Tensor& atoms) {
  const at::Tensor terms = atoms.index_select(0, codes.indices) * codes.values.unsqueeze(1);
  return atoms.new_zeros({codes.rows(), atoms.size(1)}).index_add_(0, codes.entry_rows(), terms);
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
  offset_ = options_.offset * unit_rows(normal_rows(at::arange(1), options_.features, seed, "offset"))[0];
  for (int64_t atom = 0; options_.zipf > 0 && atom < options_.atoms.front(); ++atom)
    odds_.push_back((atom > 0 ? odds_.back() : 0) + std::pow(atom + kZipfShift, -options_.zipf));
  if (options_.snr || options_.junk > 0) {
    // Non-negative codes make the atoms' energies add unevenly, so the power is measured rather than derived.
    constexpr int64_t kPowerSamples = 8192;
    const SparseCodes some = codes(at::arange(kPowerSamples));
    double energy = 0;
    for (int64_t begin = 0; begin < kPowerSamples; begin += Source::kBlockRows)
      energy += mixtures_of(some.slice(begin, begin + Source::kBlockRows), product_).square().sum().item<double>();
    level_ = std::sqrt(energy / static_cast<double>(kPowerSamples * options_.features));
  }
}

bool Generator::is_junk(int64_t sample) const {
  return options_.junk > 0 && Random(seed_, "junk", sample).uniform() < options_.junk;
}

SparseCodes Generator::codes(const at::Tensor& indices) const {
  const int64_t atoms = options_.atoms.front();
  std::vector<int64_t> ends{0};
  std::vector<int32_t> places;
  std::vector<double> values;
  const auto samples = indices.accessor<int64_t, 1>();
  for (int64_t i = 0; i < samples.size(0); ++i) {
    Random random(seed_, "code", samples[i]);
    int64_t length = is_junk(samples[i]) ? 0 : options_.sparsity.front();
    if (options_.varying_length && length > 0) length = std::min(draw_length(length, random), atoms);
    const double scale = options_.norm_decades > 0 ? std::pow(10, options_.norm_decades * (random.uniform() - 0.5)) : 1;
    const auto chosen = odds_.empty() ? random.choose(length, atoms) : choose_by_odds(length, odds_, random);
    for (const auto& [place, value] :
         draw_entries(chosen, options_.coefficients, options_.nonnegative != Nonnegative::kNone, random)) {
      places.push_back(static_cast<int32_t>(place));
      values.push_back(scale * value);
    }
    ends.push_back(std::ssize(values));
  }
  return {at::tensor(ends), at::tensor(places), at::tensor(values), atoms};
}

at::Tensor Generator::signals(const at::Tensor& indices) const {
  at::Tensor rows = mixtures_of(codes(indices), product_);
  if (options_.offset > 0) rows += offset_;
  if (const auto snr = options_.snr)
    rows += amplitude(*snr) * level_ * normal_rows(indices, options_.features, seed_, "noise");
  const auto samples = indices.accessor<int64_t, 1>();
  for (int64_t i = 0; i < samples.size(0); ++i) {
    if (is_junk(samples[i]))
      rows[i] = kJunkLevel * level_ * normal_rows(indices.slice(0, i, i + 1), options_.features, seed_, "junk row")[0];
  }
  return rows;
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
