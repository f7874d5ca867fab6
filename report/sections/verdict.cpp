#include <ds2p/report/sections/verdict.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include <fmt/ranges.h>

namespace ds2p::internal {
namespace {

// An empty string where the run has nothing to say.
using Cell = std::function<std::string(const RunSummary&)>;

std::string number(double value) { return value < 1e-2 ? fmt::format("{:.1e}", value) : fmt::format("{:.3f}", value); }

// Rounded down, so that a miss never reads as 100%.
std::string percent(double share) { return fmt::format("{:.1f}%", std::floor(1000 * share) / 10); }

std::vector<AtomErrors> all_errors(const RunSummary& run) {
  std::vector<AtomErrors> errors = run.layers;
  if (run.product) errors.push_back(*run.product);
  return errors;
}

std::string atom_error(const RunSummary& run, Span span) {
  const std::vector<AtomErrors> errors = all_errors(run);
  const auto found = std::ranges::find(errors, span, &AtomErrors::span);
  if (found == errors.end()) return {};
  return number(found->worst) + (found->found < 1 ? fmt::format(" ({} found)", percent(found->found)) : "");
}

std::string held_out(const std::optional<HeldOutScore>& score) {
  return score ? fmt::format("{} at {:.1f} atoms", number(score->error), score->nonzeros) : "";
}

std::string reasons(const RunSummary& run) {
  const std::vector<StageSummary>& stages = run.training.stages;
  if (std::ranges::count(stages, stages.front().reason, &StageSummary::reason) == std::ssize(stages))
    return stages.front().reason;
  std::vector<std::string> parts;
  parts.reserve(stages.size());
  for (const StageSummary& stage : stages) parts.push_back(fmt::format("stage {}: {}", parts.size() + 1, stage.reason));
  return fmt::to_string(fmt::join(parts, "; "));
}

std::vector<std::pair<std::string, Cell>> columns_for(const std::vector<Run>& runs) {
  std::set<std::pair<int64_t, int64_t>> widths_and_firsts;
  for (const Run& run : runs) {
    for (const AtomErrors& errors : all_errors(run.summary))
      widths_and_firsts.emplace(errors.span.last - errors.span.first, errors.span.first);
  }
  std::vector<std::pair<std::string, Cell>> columns{{"Learner", &RunSummary::name}};
  for (const auto& [width, first] : widths_and_firsts) {
    const Span span{first, first + width};
    columns.emplace_back("Error, " + span.label(), [span](const RunSummary& run) { return atom_error(run, span); });
  }
  columns.emplace_back("Support error", [](const RunSummary& run) {
    return run.support_error ? fmt::format("{:.2f}%", 100 * *run.support_error) : "";
  });
  columns.emplace_back("Held out, own encoder", [](const RunSummary& run) { return held_out(run.own_encoder); });
  columns.emplace_back("Held out, common OMP", [](const RunSummary& run) { return held_out(run.common_coder); });
  columns.emplace_back("Explained", [](const RunSummary& run) {
    return run.verdict && run.verdict->finding != Finding::kUnjudged
               ? percent(run.verdict->held_out_explained.value_or(run.verdict->explained))
               : "";
  });
  columns.emplace_back("Seconds", [](const RunSummary& run) { return fmt::format("{:.2f}", run.training.seconds); });
  columns.emplace_back("Why it stopped", reasons);
  return columns;
}

}  // namespace

Verdict verdict_of(const std::vector<Run>& runs) {
  Verdict verdict{{{}, std::vector<std::vector<std::string>>(runs.size())}, {}};
  for (const auto& column : columns_for(runs)) {
    const Cell& cell = column.second;
    if (std::ranges::all_of(runs, [&](const Run& run) { return cell(run.summary).empty(); })) continue;
    verdict.table.columns.push_back(column.first);
    for (size_t i = 0; i < runs.size(); ++i) verdict.table.rows[i].push_back(cell(runs[i].summary));
  }
  for (const Run& run : runs) {
    const RunSummary& summary = run.summary;
    std::vector<std::string> said = summary.choices;
    if (summary.verdict) said.push_back(summary.verdict->message);
    for (const std::string& line : said) verdict.findings.push_back(fmt::format("{}: {}.", summary.name, line));
  }
  return verdict;
}

std::string Verdict::text() const {
  std::string lines = table.text();
  for (const std::string& finding : findings) lines += finding + '\n';
  return lines;
}

}  // namespace ds2p::internal
