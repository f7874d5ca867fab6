#include <ds2p/report/report.h>

#include <algorithm>
#include <map>
#include <span>

#include <fmt/ranges.h>

#include <ds2p/report/sections/structure.h>
#include <ds2p/report/sections/traces.h>
#include <ds2p/report/sections/verdict.h>

namespace ds2p {

using namespace internal;

namespace {

using Runs = std::vector<Run>;

bool any(const Runs& runs, const std::function<bool(const RunSummary&)>& test) {
  return std::ranges::any_of(runs, test, &Run::summary);
}

bool has_truth(const RunSummary& run) { return !run.layers.empty(); }
bool has_held_out(const RunSummary& run) { return run.held_out_samples > 0; }

// One line for each value that `field` takes, with the runs that have it unless all do.
std::vector<std::string> statements(const Runs& runs, std::string RunSummary::* field) {
  std::map<std::string, std::vector<std::string>> holders;
  for (const Run& run : runs) holders[run.summary.*field].push_back(run.summary.name);
  std::vector<std::string> lines;
  lines.reserve(holders.size());
  for (const auto& [value, names] : holders)
    lines.push_back(holders.size() == 1 ? value : fmt::format("{} ({})", value, fmt::join(names, ", ")));
  return lines;
}

void add_finding(Page& page, const std::string& name, const Diagnosis& verdict) {
  constexpr size_t kMaxListedAtoms = 40;
  (page.*(verdict.alarming() ? &Page::caution : &Page::paragraph))(fmt::format("{}: {}.", name, verdict.message));
  std::string doubts;
  for (const DoubtfulAtoms& layer : verdict.doubtful) {
    for (const auto& [kind, adjective] : kDoubts) {
      const std::span atoms(layer.*kind);
      if (atoms.empty()) continue;
      doubts += fmt::format("In {}, {}: {}{}\n", layer.span.label(), adjective,
                            fmt::join(atoms.first(std::min(atoms.size(), kMaxListedAtoms)), ", "),
                            atoms.size() > kMaxListedAtoms ? ", and more in summary.json" : "");
    }
  }
  if (!doubts.empty()) page.details("Doubtful atoms, counted from 0", doubts);
}

void add_verdict(Page& page, const Runs& runs) {
  page.heading("Verdict");
  page.add(verdict_of(runs).table);
  for (const Run& run : runs) {
    if (run.summary.verdict) add_finding(page, run.summary.name, *run.summary.verdict);
  }
  if (any(runs, [](const RunSummary& run) { return run.verdict.has_value(); })) {
    page.note(
        "These findings use no truth. A sample is explained if its residual is no more than the noise of the "
        "best-explained samples accounts for. The share is that of held-out samples, if there are any.");
  }
  if (any(runs, has_truth)) {
    page.note(
        "An error is the sine of the angle between the worst true atom and its match. Layer 1 is the deepest, and a "
        "range of layers is their product. An atom is found if |cos| > 0.99.");
  }
  if (any(runs, [](const RunSummary& run) { return run.support_error.has_value(); })) {
    page.note(
        "The support error is the missed plus the spurious entries of held-out codes, over the true entries. Entries "
        "below a hundredth of a code's largest do not count.");
  }
  if (any(runs, has_held_out)) {
    page.note(
        "Held-out figures are the squared residual over the squared signal, after preprocessing. The common coder is "
        "OMP on the product of the layers, at the sparsity budget. Seconds leave out scoring.");
  }
}

Reading measure(const char* name) {
  return [name](const TracePoint& point) {
    return point.measures.contains(name) ? Readings{{"", point.measures.at(name)}} : Readings{};
  };
}

void add_curves(Page& page, const Runs& runs) {
  const auto by_time_and_passes = [&](const std::string& title, const char* unit, const Reading& read) {
    page.add(trace_chart(runs, title + " by time", &TracePoint::seconds, {unit, true}, read));
    page.add(trace_chart(runs, title + " by passes", &TracePoint::passes, {unit, true}, read));
  };
  if (any(runs, has_truth)) {
    page.heading("Error of the worst atom");
    page.note("Each curve begins after inner atoms are cut to their sparsity, which by itself improves a noisy start.");
    by_time_and_passes("Error", "sine of the angle", layer_errors);
  }
  if (any(runs, has_held_out)) {
    page.heading("Held-out error with the common coder");
    by_time_and_passes("Held-out error", "relative squared error", [](const TracePoint& point) {
      return point.held_out_error ? Readings{{"", *point.held_out_error}} : Readings{};
    });
  }
  const Chart heading = trace_chart(runs, "Correlation", &TracePoint::passes, {"cosine"}, measure("correlation"));
  if (!heading.series.empty()) {
    page.heading("Where the steps head");
    page.note(
        "The cosine between a step and the way to the truth. The error shrinks geometrically while it stays clear of "
        "zero.");
    page.add(heading);
  }
  page.heading("What each learner saw");
  page.note(
      "On its own batches, with its own coder. The later stages of a pipeline or a search work on atoms or codes, not "
      "on the data.");
  page.add(
      trace_chart(runs, "Residual", &TracePoint::seconds, {"rms residual over rms signal", true}, measure("residual")));
  page.add(trace_chart(runs, "Sparsity", &TracePoint::seconds, {"non-zeros in a code", true}, measure("nonzeros")));
}

}  // namespace

std::string render_report(const Runs& runs) {
  require(!runs.empty(), "runs is empty, so there is nothing to report");
  for (const Run& run : runs) {
    require(!run.summary.training.stages.empty(), "runs must be ones that train() returned");
    check_stack(run.saved.model.dictionaries);
  }
  Page page("ds2p report");
  page.fact("Data", statements(runs, &RunSummary::data));
  page.fact("Start", statements(runs, &RunSummary::start));
  if (any(runs, &RunSummary::start_from_truth)) page.caution(kStartFromTruth);
  add_verdict(page, runs);
  add_curves(page, runs);
  add_structure(page, runs);
  page.heading("Resolved configs");
  for (const Run& run : runs) page.config(run.summary.name, run.config);
  return page.html();
}

}  // namespace ds2p
