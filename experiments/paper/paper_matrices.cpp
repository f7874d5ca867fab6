// Section V: random matrices whose atoms have a fixed number of entries of ±1/√s.
#include <algorithm>

#include <ATen/ATen.h>

#include <ds2p/analysis/theory/theory.h>
#include <ds2p/core/random.h>
#include <ds2p/data/generator.h>
#include <ds2p/experiments/paper/paper_parts.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kEntries = 3;
// Both lemmas have their deviation fall with a slope of about −1/2 on log scales.
constexpr double kSlopeSlack = 0.2;

at::Tensor sparse_atoms(int64_t atoms, int64_t length, int64_t entries, int64_t seed) {
  return Generator({.features = 1, .atoms = {atoms, length}, .sparsity = {1, entries}, .identifiable = false}, seed)
      .truth()
      .front();
}

double slope_of(const Series& series) { return fit_line(logs_of(series.x), logs_of(series.y)).slope; }

bool falls_as_root(const Series& series) { return std::abs(slope_of(series) + 0.5) <= kSlopeSlack; }

Series add_concentration(Page& page, int64_t first_seed, int64_t seeds, int64_t length) {
  Chart chart{fmt::format("Singular values, for atoms of length d = {}", length),
              {"atoms over their length, r/d", true},
              {"singular value over √(r/d)"},
              {{"greatest", 0}, {"least", 1}, {"1 + √(d/r)", 0, 1, Mark::kGuide}, {"1 − √(d/r)", 0, 2, Mark::kGuide}}};
  Series deviations;
  for (int64_t ratio = 2; ratio <= 64; ratio *= 2) {
    const double root = std::sqrt(ratio);
    std::vector<double> greatest;
    std::vector<double> least;
    for (int64_t seed = first_seed; seed < first_seed + seeds; ++seed) {
      const Interval range = singular_range(sparse_atoms(ratio * length, length, kEntries, seed));
      greatest.push_back(range.high / root);
      least.push_back(range.low / root);
    }
    chart.series[0].add(ratio, Spread::of(greatest));
    chart.series[1].add(ratio, Spread::of(least));
    chart.series[2].add(ratio, 1 + 1 / root);
    chart.series[3].add(ratio, 1 - 1 / root);
    deviations.add(ratio, std::max(std::ranges::max(greatest) - 1, 1 - std::ranges::min(least)));
  }
  page.add(chart);
  return deviations;
}

Chart isometry_chart(int64_t seed, int64_t longest) {
  constexpr int64_t kOrder = 6;
  constexpr int64_t kSupports = 500;
  constexpr int64_t kOvercompleteness = 2;
  Chart chart{fmt::format("Isometry on {} of {}d atoms", kOrder, kOvercompleteness),
              {"length of an atom, d", true},
              {"δ", true},
              {{"3 entries: lower bound", 0},
               {"d/4 entries: lower bound", 1},
               {"3 entries: mean of random supports", 0, 2},
               {"d/4 entries: mean of random supports", 1, 2},
               {"√(s·log(er/s)/d)", 0, 1, Mark::kGuide}}};
  for (int64_t length = 50; length <= longest; length *= 2) {
    const int64_t width = kOvercompleteness * length;
    std::vector<at::Tensor> supports;
    supports.reserve(kSupports);
    for (int64_t i = 0; i < kSupports; ++i)
      supports.push_back(at::tensor(Random(seed, "support", i).choose(kOrder, width)));
    for (const size_t dense : {0, 1}) {
      const at::Tensor atoms = sparse_atoms(width, length, dense == 1 ? length / 4 : kEntries, seed);
      chart.series[dense].add(length, rip_bounds(atoms, kOrder).low);
      chart.series[2 + dense].add(length, isometry_defects(atoms, at::stack(supports)).mean().item<double>());
    }
    chart.series[4].add(length, std::sqrt(kOrder * (1 + std::log(1.0 * width / kOrder)) / length));
  }
  return chart;
}

}  // namespace

void add_random_matrices(Page& page, const PaperJob& job) {
  job.note("Random matrices");
  const PaperOptions& options = job.options;
  page.heading("Sparse random matrices");
  page.note(
      "Each of r atoms has a fixed number of entries, of one size and random sign: 3 unless the legend says otherwise. "
      "The lower bound on the RIP constant δ is the worst support that a search finds. Grey lines are scaling laws, "
      "with their constants at 1.");
  const Series deviations = add_concentration(page, options.seed, options.quick ? 2 : 5, options.quick ? 50 : 200);
  const Chart isometry = isometry_chart(options.seed, options.quick ? 200 : 800);
  page.add(isometry);

  double constant = 0;
  for (size_t i = 0; i < deviations.x.size(); ++i)
    constant = std::max(constant, deviations.y[i] * std::sqrt(deviations.x[i]));
  page.claim("The singular values stay within a share of order √(d/r) of √(r/d) (Lemma 7).",
             fmt::format("Every draw is within {}·√(d/r), and the share falls as (r/d) to the power {}.",
                         brief(constant), brief(slope_of(deviations))),
             falls_as_root(deviations));
  const auto course = [](const Series& bound) {
    return fmt::format("the lower bound goes from {} at d = {} to {} at d = {}, as d to the power {}.",
                       brief(bound.y.front()), bound.x.front(), brief(bound.y.back()), bound.x.back(),
                       brief(slope_of(bound)));
  };
  page.claim("Any s atoms are nearly an isometry, with δ of order √(s·log(er/s)/d) (Lemma 10).",
             "With d/4 entries an atom, " + course(isometry.series[1]), falls_as_root(isometry.series[1]));
  page.claim("That lemma covers atoms of any fixed sparsity, such as the 3 entries of the paper's instance.",
             "With 3 entries, " + course(isometry.series[0]) +
                 " Two such atoms that share one place have a cosine of 1/3, however long they are.",
             falls_as_root(isometry.series[0]));
}

}  // namespace ds2p::internal
