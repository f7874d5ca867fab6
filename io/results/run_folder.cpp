#include <ds2p/io/results/run_folder.h>

#include <set>
#include <sstream>

#include <ds2p/core/storage/files.h>
#include <ds2p/core/storage/format_version.h>
#include <ds2p/io/results/examples_file.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSummaryFile = "summary.json";
constexpr const char* kTraceFile = "trace.jsonl";
constexpr const char* kConfigFile = "config.json";
constexpr int64_t kMaxTextBytes = int64_t{1} << 28;

Json read_json_file(const fs::path& path) { return parse_json(read_file(path, kMaxTextBytes), path.string()); }

}  // namespace

Run read_run(const fs::path& folder) {
  const Json summary = read_json_file(folder / kSummaryFile);
  in_context(folder.string(), [&] {
    require(summary.contains("format_version"), "this is not a run folder: its {} has no format_version", kSummaryFile);
    // Each version only adds keys, which an older folder leaves at their defaults.
    check_format_version(summary["format_version"].dump(), RunSummary{}.format_version);
  });
  Run run{{}, {}, read_json_file(folder / kConfigFile), load_model(folder / kModelFile)};
  in_context(folder.string(), [&] {
    run.summary = parse_options<RunSummary>(summary, kSummaryFile);
    require(!run.summary.training.stages.empty(), "{} lists no stage", kSummaryFile);
    std::istringstream lines(read_file(folder / kTraceFile, kMaxTextBytes));
    for (std::string line; std::getline(lines >> std::ws, line);)
      run.trace.push_back(parse_options<TracePoint>(parse_json(line, kTraceFile), kTraceFile));
  });
  const Model& model = run.saved.model;
  run.examples = load_examples(folder, model.dictionaries.front().size(0), model.features());
  return run;
}

std::string pretty(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

Paths run_files(const fs::path& inner) {
  Paths files{kCheckpointFile, kModelFile, kSummaryFile, kTraceFile, kConfigFile, kExamplesFile, kReportFile};
  for (fs::path& file : files) file = inner / file;
  return files;
}

void write_run(const fs::path& folder, const Run& run, const std::function<void()>& score) {
  // The summary marks a whole run, so it goes first and comes back last.
  write_file(folder / kSummaryFile, [&](std::ostream& summary) {
    fs::remove(followed(folder / kSummaryFile));
    save_model(folder / kModelFile, run.saved);
    score();
    save_examples(folder, run.examples);
    write_file(folder / kConfigFile, pretty(run.config));
    write_file(folder / kTraceFile, [&](std::ostream& stream) {
      for (const TracePoint& point : run.trace) stream << as_json(point) << '\n';
    });
    summary << pretty(as_json(run.summary));
  });
}

std::vector<fs::path> run_folders(const fs::path& folder) {
  require(fs::is_directory(folder), "{} is not a folder", folder.string());
  if (fs::exists(folder / kSummaryFile)) return {folder};
  std::vector<fs::path> found;
  for (const fs::path& inner : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    if (fs::exists(inner / kSummaryFile)) found.push_back(inner);
  }
  require(!found.empty(), "{} holds no finished run: neither it nor a folder in it has a {}", folder.string(),
          kSummaryFile);
  return found;
}

}  // namespace ds2p::internal
