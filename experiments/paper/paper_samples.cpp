// What the paper conjectures: how many samples recovery needs.
#include <algorithm>
#include <functional>

#include <fmt/ranges.h>

#include <ds2p/analysis/theory/theory.h>
#include <ds2p/experiments/paper/paper_parts.h>
#include <ds2p/experiments/sweep/sweep.h>

namespace ds2p::internal {
namespace {

using Needs = std::vector<SampleNeed>;

constexpr const char* kWarmStart = ", from 6 dB";

// The shapes that differ from the first in one size alone.
struct Family {
  const char* size_name;
  std::function<int64_t(const Shape&)> size;
  std::function<bool(const Shape&, const Shape&)> related;
};

void measure(const PaperJob& job, const char* folder, std::vector<Json> patches, Needs& needs) {
  patches.push_back(patch_at("seed", job.options.seed));
  if (job.options.quick) {
    patches.push_back(Json::parse(R"({"limits": {"steps": 30}, "sweep": {
      "cases": [{"data.generator.atoms": [48], "data.generator.sparsity": [2]},
                {"data.generator.atoms": [96], "data.generator.sparsity": [2]}],
      "seeds": 1, "tolerance": 0.1, "bisect": {"from": 200, "to": 1800, "ratio": 3}}})"));
  }
  const Grid grid(Request("sample-complexity", patches));
  const Swept swept = sweep(grid, job.out.inside(folder), job.note, job.interrupt());
  if (swept.interrupted) throw Interruption();
  for (int64_t cell = 0; cell < std::ssize(grid.configs); ++cell) {
    const RunConfig& config = grid.configs[cell];
    const GeneratorOptions shape = config.data.generator.value_or(GeneratorOptions{});
    needs.push_back({{shape.atoms, shape.sparsity},
                     shape.features,
                     config.init_snr ? fmt::format("{}{}", name_of(config.method), kWarmStart) : kColdStart,
                     grid.options.seeds,
                     swept.results.values(cell, "least")});
  }
}

// A seed that never recovered counts as needing more than any other.
Spread spread_of(const SampleNeed& need) {
  std::vector<double> counts = need.least;
  counts.resize(need.seeds, std::numeric_limits<double>::infinity());
  Spread spread = Spread::of(need.least);
  spread.median = Spread::of(counts).median;
  return std::isfinite(spread.median) ? spread : Spread{};
}

Chart chart_of(Needs needs, const Family& family) {
  const SampleNeed first = needs.front();
  const std::vector<std::string> learners = learners_of(needs);
  std::erase_if(needs, [&](const SampleNeed& need) { return !family.related(need, first); });
  std::ranges::stable_sort(needs, {}, family.size);
  Chart chart{fmt::format("Samples needed by {}", family.size_name), {family.size_name}, {"samples", true}};
  for (const std::string& learner : learners) {
    Series& series = chart.series.emplace_back(learner, std::ssize(chart.series));
    for (const SampleNeed& need : needs) {
      if (need.learner == learner) series.add(static_cast<double>(family.size(need)), spread_of(need));
    }
  }
  Series backward{"backward bound (22)", 0, 3, Mark::kGuide};
  Series forward{"forward bound (14)", 0, 1, Mark::kGuide};
  Series floor{"coupon-collector floor", 0, 2, Mark::kGuide};
  for (const SampleNeed& need : needs) {
    if (need.learner != first.learner) continue;
    const auto size = static_cast<double>(family.size(need));
    backward.add(size, backward_law(need));
    forward.add(size, forward_law(need.atoms.front(), need.sparsity.front()));
    floor.add(size, coupon_floor(need.atoms.front(), need.sparsity.front()));
  }
  chart.series.insert(chart.series.end(), {backward, forward, floor});
  return chart;
}

// Claims that each learner's need grows as a power of the chart's size that lies in `expected`.
void claim_power(Page& page, const char* claimed, const Chart& chart, Interval expected) {
  std::vector<std::string> powers;
  bool agrees = true;
  for (const Series& series : chart.series) {
    const double power = fit_line(logs_of(series.x), logs_of(series.y)).slope;
    if (series.mark == Mark::kGuide || std::isnan(power)) continue;
    powers.push_back(fmt::format("{:.2f} ({})", power, series.name));
    agrees = agrees && power >= expected.low && power <= expected.high;
  }
  if (powers.empty()) return;
  page.claim(claimed, fmt::format("The need grows as the {} to the power {}.", chart.x.title, fmt::join(powers, "; ")),
             agrees);
}

void claim_floor(Page& page, const Needs& needs) {
  std::vector<double> ratios;
  for (const SampleNeed& need : needs)
    ratios.push_back(spread_of(need).median / coupon_floor(need.atoms.front(), need.sparsity.front()));
  const Spread spread = Spread::of(ratios);
  page.claim("No method can do with fewer than about (r/s)·log r samples, for r deepest atoms used s at a time.",
             fmt::format("Over the learners and shapes, the need is {} times that.", spread.text()), spread.low >= 1);
}

void claim_routes(Page& page, const Needs& needs) {
  const auto is_of = [](const SampleNeed& need, Method method) { return need.learner.starts_with(name_of(method)); };
  std::vector<double> ratios;
  for (const SampleNeed& forward : needs) {
    for (const SampleNeed& backward : needs) {
      if (is_of(forward, Method::kAltMinForward) && is_of(backward, Method::kAltMinBackward) && forward.depth() > 1 &&
          forward.atoms == backward.atoms && forward.sparsity == backward.sparsity)
        ratios.push_back(spread_of(backward).median / spread_of(forward).median);
    }
  }
  const Spread spread = Spread::of(ratios);
  if (std::isnan(spread.median)) return;
  page.claim("The backward route needs more samples than the forward one.",
             fmt::format("On the deep shapes that both recover, it needs {} times as many.", spread.text()),
             spread.median > 1);
}

Table table_of(const Needs& needs) {
  const std::vector<std::string> learners = learners_of(needs);
  Table table{{"Atoms", "Sparsity", "Floor"}};
  table.columns.insert(table.columns.end(), learners.begin(), learners.end());
  for (const SampleNeed& shape : needs) {
    if (shape.learner != learners.front()) continue;
    auto& row = table.rows.emplace_back(std::vector{plain_text(shape.atoms), plain_text(shape.sparsity),
                                                    brief(coupon_floor(shape.atoms[0], shape.sparsity[0]))});
    for (const SampleNeed& need : needs) {
      if (need.atoms != shape.atoms || need.sparsity != shape.sparsity) continue;
      const std::string share = fmt::format("{} of {} seeds", need.least.size(), need.seeds);
      const std::string counts = spread_of(need).text();
      if (std::ssize(need.least) == need.seeds)
        row.push_back(counts);
      else
        row.push_back(counts.empty() ? share : fmt::format("{}, {}", counts, share));
    }
  }
  return table;
}

}  // namespace

Needs measure_sample_needs(const PaperJob& job) {
  Needs needs;
  measure(job, "samples-cold", {patch_at("init_snr", nullptr), patch_at("sweep.grid.method", Json::array({"auto"}))},
          needs);
  measure(job, "samples-warm", {}, needs);
  return needs;
}

void add_sample_needs(Page& page, const Needs& needs) {
  const Chart width = chart_of(needs, {"deepest width", [](const Shape& shape) { return shape.atoms.front(); },
                                       [](const Shape& a, const Shape& b) { return a.sparsity == b.sparsity; }});
  const Chart sparsity = chart_of(needs, {"codes' sparsity", [](const Shape& shape) { return shape.sparsity.front(); },
                                          [](const Shape& a, const Shape& b) { return a.atoms == b.atoms; }});
  const Chart depth = chart_of(needs, {"depth", &Shape::depth, [](const Shape& a, const Shape& b) {
                                         return a.atoms[0] == b.atoms[0] && a.sparsity[0] == b.sparsity[0];
                                       }});
  page.heading("How many samples recovery needs");
  page.note(fmt::format(
      "The fewest samples of {} features with which a seed recovers every atom, found by bisection, as a median and a "
      "range over {} seeds. The reports in samples-cold/ and samples-warm/ give the tolerance and the limit on steps. "
      "A point is missing where most seeds never recovered. Grey lines are scaling laws, with their constants at 1.",
      needs.front().features, needs.front().seeds));
  for (const Chart& chart : {width, sparsity, depth}) page.add(chart);
  claim_power(
      page, "The square of the width in the bounds is an artefact of the proof: the need grows about linearly at most.",
      width, {-std::numeric_limits<double>::infinity(), 1.5});
  claim_power(page, "The need goes with the product of the width and the sparsity.", sparsity, {0.5, 1.5});
  claim_floor(page, needs);
  claim_routes(page, needs);
  page.add(table_of(needs));
}

}  // namespace ds2p::internal
