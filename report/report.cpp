#include <ds2p/report/report.h>

#include <algorithm>
#include <map>
#include <span>

#include <fmt/ranges.h>
#include <inja/inja.hpp>

#include <ds2p/core/files.h>
#include <ds2p/io/image.h>
#include <ds2p/report/assets.h>
#include <ds2p/report/atom_sheet.h>
#include <ds2p/report/verdict.h>

namespace ds2p {
namespace {

constexpr int64_t kMaxPicturedAtoms = 1024;

// One line for each value that `field` takes, with the runs that have it unless all do.
std::vector<std::string> statements(const std::vector<Run>& runs, std::string RunSummary::* field) {
  std::map<std::string, std::vector<std::string>> holders;
  for (const Run& run : runs) holders[run.summary.*field].push_back(run.summary.name);
  std::vector<std::string> lines;
  lines.reserve(holders.size());
  for (const auto& [value, names] : holders)
    lines.push_back(holders.size() == 1 ? value : fmt::format("{} ({})", value, fmt::join(names, ", ")));
  return lines;
}

inja::json pictures(const std::vector<Run>& runs) {
  inja::json sheets = inja::json::array();
  for (const Run& run : runs) {
    const Model& model = run.saved.model;
    const auto patch = run.saved.preprocessing.options.patch;
    for (int64_t l = 0; patch && l < model.depth(); ++l) {
      const at::Tensor atoms = product(at::TensorList(model.dictionaries).slice(l));
      const at::Tensor sheet = atom_sheet(atoms.slice(0, 0, kMaxPicturedAtoms), *patch);
      const std::string shown =
          atoms.size(0) > kMaxPicturedAtoms ? fmt::format("the first {} of ", kMaxPicturedAtoms) : "";
      sheets.push_back({{"caption", fmt::format("{}: {}, {}{} atoms", run.summary.name, model.span(l).label(), shown,
                                                atoms.size(0))},
                        {"url", image_url(sheet)},
                        {"width", std::max<int64_t>(2 * sheet.size(1), 240)}});
    }
  }
  return sheets;
}

inja::json findings(const std::vector<Run>& runs) {
  constexpr size_t kMaxListedAtoms = 40;
  inja::json all = inja::json::array();
  for (const Run& run : runs) {
    if (!run.summary.verdict) continue;
    std::vector<std::string> doubts;
    for (const DoubtfulAtoms& layer : run.summary.verdict->doubtful) {
      for (const auto& [kind, adjective] : kDoubts) {
        const std::span atoms(layer.*kind);
        if (atoms.empty()) continue;
        doubts.push_back(fmt::format("In {}, {}: {}{}", layer.span.label(), adjective,
                                     fmt::join(atoms.first(std::min(atoms.size(), kMaxListedAtoms)), ", "),
                                     atoms.size() > kMaxListedAtoms ? ", and more in summary.json" : ""));
      }
    }
    all.push_back({{"name", run.summary.name},
                   {"message", run.summary.verdict->message},
                   {"alarming", run.summary.verdict->alarming()},
                   {"doubts", doubts}});
  }
  return all;
}

std::string traces(const std::vector<Run>& runs) {
  Json all = Json::array();
  for (const Run& run : runs) all.push_back({{"name", run.summary.name}, {"trace", as_json(run.trace)}});
  return all.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

void write_report(const std::filesystem::path& path, const std::vector<Run>& runs) {
  const Verdict verdict = verdict_of(runs);
  const auto any = [&](const auto& test) {
    return std::ranges::any_of(runs, [&](const Run& run) { return test(run.summary); });
  };
  const inja::json data{
      {"data", statements(runs, &RunSummary::data)},
      {"starts", statements(runs, &RunSummary::start)},
      {"start_from_truth", any([](const RunSummary& run) { return run.start_from_truth; })},
      {"has_truth", any([](const RunSummary& run) { return !run.layers.empty(); })},
      {"has_supports", any([](const RunSummary& run) { return run.support_error.has_value(); })},
      {"has_held_out", any([](const RunSummary& run) { return run.held_out_samples > 0; })},
      {"columns", verdict.columns},
      {"rows", verdict.rows},
      {"findings", findings(runs)},
      {"has_correlation", std::ranges::any_of(runs,
                                              [](const Run& run) {
                                                return !run.trace.empty() &&
                                                       run.trace.back().measures.contains("correlation");
                                              })},
      {"pictures", pictures(runs)},
      {"traces", traces(runs)}};
  inja::Environment environment;
  environment.set_html_autoescape(true);
  write_file(path, [&](std::ostream& stream) {
    environment.render_to(stream, environment.parse(assets::page_template()), data);
    stream << "<script>" << assets::plotly_script() << "</script>\n<script>" << assets::charts_script()
           << "</script>\n";
  });
}

}  // namespace ds2p
