#include <ds2p/experiments/sweep/sweep_report.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/storage/files.h>
#include <ds2p/report/sections/verdict.h>

namespace ds2p::internal {
namespace {

using Strings = std::vector<std::string>;

constexpr size_t kMaxSeries = 7;
constexpr size_t kMaxHeatMaps = 6;
constexpr size_t kMaxHeatCells = 2500;

struct Measure {
  const char* key;
  const char* title;
  bool log;
};

// The first that a sweep has is the one that ranks it.
constexpr std::array<Measure, 6> kMeasures{{{"least", "Least value", true},
                                            {"error", "Worst atom's error", true},
                                            {"held_out_error", "Held-out error", false},
                                            {"seconds", "Seconds", true},
                                            {"nonzeros", "Non-zeros", false},
                                            {"weights", "Weights", false}}};

bool has(const SweepResults& results, const char* measure) {
  return std::ranges::any_of(results.outcomes, [&](const Outcome& one) { return one.measures.contains(measure); });
}

Measure lead_of(const SweepResults& results) {
  const auto* lead = std::ranges::find_if(kMeasures, [&](const Measure& one) { return has(results, one.key); });
  return lead == kMeasures.end() ? kMeasures.back() : *lead;
}

std::string title_of(const SweepResults& results, const Measure& measure) {
  return measure.key == std::string_view("least") ? "Least " + results.searched_key : measure.title;
}

size_t place_of(Strings& labels, const std::string& label) {
  const size_t place = std::ranges::find(labels, label) - labels.begin();
  if (place == labels.size()) labels.push_back(label);
  return place;
}

Axis axis_of(const SweepResults& results, size_t key) {
  Axis axis{results.keys[key]};
  for (const Strings& cell : results.cells) place_of(axis.labels, cell[key]);
  return axis;
}

// The lead measure's values, by the places that `row` and `column` give a cell.
using Pools = std::map<std::pair<size_t, size_t>, std::vector<double>>;
Pools pooled(const SweepResults& results, const auto& row, const auto& column) {
  Pools pools;
  const char* lead = lead_of(results).key;
  for (const Outcome& outcome : results.outcomes) {
    const Strings& cell = results.cells[outcome.cell];
    if (outcome.measures.contains(lead)) pools[{row(cell), column(cell)}].push_back(outcome.measures.at(lead));
  }
  return pools;
}

// A line for each setting of the other keys if those are few, and otherwise one for them all.
Chart chart_along(const SweepResults& results, size_t key, const std::vector<size_t>& varied) {
  const Measure lead = lead_of(results);
  const std::string title = title_of(results, lead);
  Chart chart{fmt::format("{} by {}", title, results.keys[key]), axis_of(results, key), {title, lead.log}};
  const auto others = [&](const Strings& cell) {
    Strings parts;
    for (const size_t other : varied) {
      if (other != key) parts.push_back(fmt::format("{} {}", results.keys[other], cell[other]));
    }
    return fmt::to_string(fmt::join(parts, ", "));
  };
  Strings names;
  for (const Strings& cell : results.cells) place_of(names, others(cell));
  const bool apart = varied.size() > 1 && names.size() <= kMaxSeries;
  if (!apart) names = {"median and range"};
  for (const std::string& name : names) chart.series.push_back({name, std::ssize(chart.series)});
  for (const auto& [place, values] : pooled(
           results, [&](const Strings& cell) { return apart ? place_of(names, others(cell)) : 0; },
           [&](const Strings& cell) { return place_of(chart.x.labels, cell[key]); }))
    chart.series[place.first].add(static_cast<double>(place.second), Spread::of(values));
  return chart;
}

std::optional<HeatMap> heat_map(const SweepResults& results, size_t row_key, size_t column_key) {
  const Measure lead = lead_of(results);
  const std::string title = title_of(results, lead);
  HeatMap map{fmt::format("{} by {} and {}", title, results.keys[row_key], results.keys[column_key]),
              axis_of(results, column_key),
              axis_of(results, row_key),
              {title, lead.log}};
  if (map.x.labels.size() * map.y.labels.size() > kMaxHeatCells) return std::nullopt;
  map.values.assign(map.y.labels.size(), std::vector(map.x.labels.size(), kMissing));
  for (const auto& [place, values] : pooled(
           results, [&](const Strings& cell) { return place_of(map.y.labels, cell[row_key]); },
           [&](const Strings& cell) { return place_of(map.x.labels, cell[column_key]); }))
    map.values[place.first][place.second] = Spread::of(values).median;
  return map;
}

void add_charts(Page& page, const SweepResults& results) {
  std::vector<size_t> varied;
  for (size_t key = 0; key < results.keys.size(); ++key) {
    if (axis_of(results, key).labels.size() > 1) varied.push_back(key);
  }
  if (varied.empty()) return;
  page.heading("Medians and ranges");
  page.note("Over the seeds, and over any key that a chart does not name. In a heat map, lighter is better.");
  for (const size_t key : varied) page.add(chart_along(results, key, varied));
  size_t drawn = 0;
  for (size_t i = 0; i < varied.size(); ++i) {
    for (size_t j = i + 1; j < varied.size() && drawn < kMaxHeatMaps; ++j, ++drawn) {
      if (const auto map = heat_map(results, varied[i], varied[j])) page.add(*map);
    }
  }
}

Table rows_of(const SweepResults& results) {
  std::set<std::string> measures;
  for (const Outcome& outcome : results.outcomes) {
    for (const auto& [key, value] : outcome.measures) measures.insert(key);
  }
  Table table{results.keys};
  table.columns.emplace_back("seed");
  table.columns.insert(table.columns.end(), measures.begin(), measures.end());
  table.columns.emplace_back("status");
  for (const Outcome& outcome : results.outcomes) {
    Strings& row = table.rows.emplace_back(results.cells[outcome.cell]);
    row.push_back(std::to_string(outcome.seed));
    for (const std::string& key : measures)
      row.push_back(outcome.measures.contains(key) ? fmt::to_string(outcome.measures.at(key)) : "");
    row.push_back(outcome.status);
  }
  return table;
}

}  // namespace

Outcome outcome_of(const RunSummary& summary, const Model& model, double tolerance) {
  Measures measures{{"seconds", summary.training.seconds}, {"steps", summary.training.steps}};
  for (const at::Tensor& layer : model.dictionaries) measures["weights"] += layer.count_nonzero().item<double>();
  if (const auto& score = summary.common_coder)
    measures.insert({{"held_out_error", score->error}, {"nonzeros", score->nonzeros}});
  if (!summary.layers.empty()) {
    const double error = std::ranges::max(summary.layers, {}, &AtomErrors::worst).worst;
    measures.insert({{"error", error},
                     {"found", std::ranges::min(summary.layers, {}, &AtomErrors::found).found},
                     {"recovered", error <= tolerance ? 1 : 0}});
  }
  std::erase_if(measures, [](const auto& measure) { return !std::isfinite(measure.second); });
  return {.status = std::string(name_of(summary.training.stop())), .measures = measures};
}

std::vector<double> SweepResults::values(int64_t cell, const std::string& measure) const {
  std::vector<double> found;
  for (const Outcome& outcome : outcomes) {
    if (outcome.cell == cell && outcome.measures.contains(measure)) found.push_back(outcome.measures.at(measure));
  }
  return found;
}

std::vector<int64_t> SweepResults::ranking() const {
  std::set<int64_t> begun;
  for (const Outcome& outcome : outcomes) begun.insert(outcome.cell);
  std::set<std::tuple<bool, double, int64_t>> sorted;
  const char* lead = lead_of(*this).key;
  for (const int64_t cell : begun) {
    const double median = Spread::of(values(cell, lead)).median;
    sorted.emplace(std::isnan(median), std::isnan(median) ? 0 : median, cell);
  }
  std::vector<int64_t> order;
  order.reserve(sorted.size());
  for (const auto& entry : sorted) order.push_back(std::get<2>(entry));
  return order;
}

Table SweepResults::table() const {
  std::vector<Measure> shown;
  std::ranges::copy_if(kMeasures, std::back_inserter(shown), [&](const Measure& one) { return has(*this, one.key); });
  const bool scored = has(*this, "recovered");
  Table ranked{{"Rank"}};
  ranked.columns.insert(ranked.columns.end(), keys.begin(), keys.end());
  if (scored) ranked.columns.emplace_back("Recovered");
  for (const Measure& measure : shown) ranked.columns.push_back(title_of(*this, measure));
  ranked.columns.emplace_back("Why it stopped");
  for (const int64_t cell : ranking()) {
    Strings row{std::to_string(ranked.rows.size() + 1)};
    row.insert(row.end(), cells[cell].begin(), cells[cell].end());
    const std::vector<double> recovered = values(cell, "recovered");
    if (scored)
      row.push_back(recovered.empty() ? ""
                                      : fmt::format("{} of {}", std::ranges::count(recovered, 1), recovered.size()));
    for (const Measure& measure : shown) row.push_back(Spread::of(values(cell, measure.key)).text());
    Strings reasons;
    for (const Outcome& outcome : outcomes) {
      if (outcome.cell == cell) place_of(reasons, outcome.status);
    }
    row.push_back(fmt::to_string(fmt::join(reasons, "; ")));
    ranked.rows.push_back(row);
  }
  return ranked;
}

void write_sweep_report(const std::filesystem::path& folder, const SweepResults& results) {
  write_file(folder / kResultsFile, rows_of(results).csv());
  std::set<int64_t> seeds;
  for (const Outcome& outcome : results.outcomes) seeds.insert(outcome.seed);
  Page page("ds2p sweep");
  page.fact("Cells", {std::to_string(results.cells.size())});
  page.fact("Seeds", {fmt::to_string(fmt::join(seeds, ", "))});
  page.fact("Ranked by", {title_of(results, lead_of(results))});
  if (results.start_from_truth) page.caution(kStartFromTruth);
  page.heading("Ranking");
  page.add(results.table());
  page.note("Each figure is the median over the seeds, with their range. Weights are the model's non-zero entries.");
  if (has(results, "recovered")) {
    page.note(fmt::format("A run recovers the truth if no atom of any layer is off by a sine of more than {}.",
                          results.tolerance));
  }
  if (has(results, "least"))
    page.note("The least value is that at which a seed recovers the truth, and the other figures are of that run.");
  if (has(results, "held_out_error")) {
    page.note(
        "The held-out error is the squared residual over the squared signal, with OMP at the cell's sparsity budget. "
        "More atoms and non-zeros nearly always lower it, so weigh it against those columns. Cells that preprocess "
        "the data differently cannot be compared by it.");
  }
  add_charts(page, results);
  page.heading("Config");
  page.config("What the cells share", results.config);
  write_file(folder / kReportFile, page.html());
}

}  // namespace ds2p::internal
