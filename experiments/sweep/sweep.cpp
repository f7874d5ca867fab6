#include <ds2p/experiments/sweep/sweep.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/core/storage/fingerprint.h>
#include <ds2p/experiments/runs/run_inputs.h>
#include <ds2p/training/learn.h>
#include <ds2p/training/scoring/scorer.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxTrialBytes = 1 << 16;

at::Tensor bytes_of(const std::string& text) { return at::tensor(std::vector<uint8_t>(text.begin(), text.end())); }

bool recovered(const Outcome& outcome) {
  return outcome.measures.contains("recovered") && outcome.measures.at("recovered") > 0;
}

bool was_interrupted(const Outcome& outcome) { return outcome.status == name_of(Stop::kInterrupted); }

// Single runs, each made once and then read from its file.
class Trials {
 public:
  Trials(const Destination& out, double tolerance, const std::atomic<bool>* interrupt)
      : folder_(out.folder / kTrialsFolder),
        recalls_(!out.overwrite),
        tolerance_(tolerance),
        interrupt_(interrupt),
        note_(out.note) {}

  Outcome run(const RunConfig& config) {
    Outcome outcome{.status = std::string(name_of(Stop::kInterrupted))};
    if (interrupt_ != nullptr && *interrupt_) return outcome;
    try {
      const Deadline deadline(std::nullopt, interrupt_);
      finish_by(&deadline, [&] { outcome = run_or_recall(config); });
      return outcome;
    } catch (const InputError& error) {
      return {.status = fmt::format("refused: {}", error.what())};
    }
  }

  // Assumes that a seed which recovers with one value does so with any greater one.
  Outcome bisect(RunConfig config, const BisectOptions& options) {
    std::vector<int64_t> ladder{options.from};
    while (ladder.back() < options.to)
      ladder.push_back(std::min(static_cast<int64_t>(std::ceil(ladder.back() * options.ratio)), options.to));
    Outcome found;
    for (size_t low = 0, high = ladder.size(); low < high;) {
      const size_t middle = (low + high) / 2;
      read_json(patch_at(options.key, ladder[middle]), config);
      Outcome outcome = run(config);
      if (was_interrupted(outcome)) return outcome;
      if (recovered(outcome)) {
        found = outcome;
        found.measures["least"] = static_cast<double>(ladder[middle]);
        if (middle == 0) found.status = fmt::format("recovered even at {}", options.from);
        high = middle;
        continue;
      }
      if (!outcome.measures.empty()) outcome.status = fmt::format("not recovered at {}", ladder[middle]);
      if (!recovered(found)) found = outcome;
      low = middle + 1;
    }
    return found;
  }

 private:
  Outcome run_or_recall(const RunConfig& config) {
    const Json source{as_json(config.data), as_json(config.init), as_json(config.init_snr), as_json(config.truth),
                      config.seed};
    if (!inputs_ || source != source_) {
      problem_.reset();
      inputs_.emplace(config, nullptr, std::exchange(note_, nullptr));
      source_ = source;
    }
    const RunConfig resolved = inputs_->resolve(config);
    // Cells that share their data share its split, whatever their widths, so their held-out errors compare.
    if (!problem_) problem_ = inputs_->prepare(0);
    const LoadedProblem& problem = *problem_;

    Fingerprint name;
    name.add(
        bytes_of(plain_text({as_json(resolved), problem.data_fingerprint, problem.start_fingerprint, tolerance_})));
    const fs::path file = folder_ / (name.text() + ".json");
    if (recalls_ && fs::exists(file)) {
      return in_context(file.string(),
                        [&] { return parse_options<Outcome>(parse_json(read_file(file, kMaxTrialBytes), "trial")); });
    }
    const Learnt learnt = learn(problem.training, resolved, problem.start, {.interrupt = interrupt_});
    RunSummary summary{.training = learnt.summary};
    Scorer(problem, resolved, {}).score_briefly(learnt.model, summary);
    const Outcome outcome = outcome_of(summary, learnt.model, tolerance_);
    if (!was_interrupted(outcome)) write_file(file, plain_text(as_json(outcome)) + '\n');
    return outcome;
  }

  fs::path folder_;
  bool recalls_;
  double tolerance_;
  const std::atomic<bool>* interrupt_;
  Note note_;
  Json source_;
  std::optional<Inputs> inputs_;
  std::optional<LoadedProblem> problem_;
};

ResultsFolder folder_for(const Destination& out, Paths files, Paths inputs) {
  require(!fs::exists(out.folder / kModelFile), "{} holds a single run: choose another folder", out.folder.string());
  return {out, std::move(files), std::move(inputs)};
}

// Those of every process, by cell and seed.
std::vector<Outcome> gathered(std::vector<Outcome> outcomes, const TeamPointer& team) {
  if (team) {
    std::string lines = " ";
    for (const Outcome& outcome : outcomes) lines += plain_text(as_json(outcome)) + ',';
    const at::Tensor all = team->gather(bytes_of(lines));
    Json list = Json::parse(
        fmt::format("[{}null]", std::string_view(static_cast<const char*>(all.const_data_ptr()), all.nbytes())));
    list.erase(list.size() - 1);
    read_json(list, outcomes);
  }
  std::ranges::sort(outcomes, {}, [](const Outcome& outcome) { return std::pair(outcome.cell, outcome.seed); });
  return outcomes;
}

std::string in_words(const SweepResults& results, const Outcome& outcome) {
  std::string line;
  for (size_t key = 0; key < results.keys.size(); ++key)
    line += fmt::format("{}={} ", results.keys[key], results.cells[outcome.cell][key]);
  line += fmt::format("seed={}: {}", outcome.seed, outcome.status);
  for (const char* measure : {"least", "error", "held_out_error"}) {
    if (outcome.measures.contains(measure))
      return fmt::format("{}, {} {}", line, measure, brief(outcome.measures.at(measure)));
  }
  return line;
}

void check_seeds(int64_t first, int64_t count) {
  require(first <= std::numeric_limits<int64_t>::max() - count, "seed is too large to count {} up from", count);
}

Swept run_grid(const Grid& grid, const Destination& out, const Note& note, const std::atomic<bool>* interrupt) {
  const SweepOptions& options = grid.options;
  // No process begins before the leader has the folder.
  if (out.team) out.team->sum(at::zeros(1));

  Trials trials(out, options.tolerance, interrupt);
  const int64_t cells = std::ssize(grid.configs);
  const int64_t runs = cells * options.seeds;
  const int64_t processes = out.team ? out.team->size() : 1;
  std::vector<Outcome> outcomes;
  // Seed by seed, so that neighbours share their data, and a sweep that is cut short has tried every cell.
  for (int64_t run = 0; run < runs; ++run) {
    const int64_t cell = run % cells;
    // Shifted at each turn, or one process might get all the runs of the slowest learner.
    if (out.team && (run + run / processes) % processes != out.team->rank()) continue;
    RunConfig config = grid.configs[cell];
    config.seed += run / cells;
    Outcome& outcome =
        outcomes.emplace_back(options.bisect ? trials.bisect(config, *options.bisect) : trials.run(config));
    outcome.cell = cell;
    outcome.seed = config.seed;
    if (was_interrupted(outcome)) break;
    note(fmt::format("[{}/{}] {}", run + 1, runs, in_words(grid.results, outcome)));
  }

  Swept swept{grid.results};
  SweepResults& results = swept.results;
  results.outcomes = gathered(outcomes, out.team);
  swept.interrupted = std::erase_if(results.outcomes, was_interrupted) > 0;
  const bool ran = std::ranges::any_of(results.outcomes, [](const Outcome& one) { return !one.measures.empty(); });
  if (!ran && !swept.interrupted) refuse("every run was {}", results.outcomes.front().status);
  if (!leads(out.team)) return swept;
  write_sweep_report(out.folder, results);
  if (ran) write_file(out.folder / kBestFile, pretty(saved_json(grid.configs[results.ranking().front()])));
  return swept;
}

void add_comparison(Swept& swept, int64_t seed, const std::vector<Run>& runs) {
  SweepResults& results = swept.results;
  for (int64_t cell = 0; cell < std::ssize(runs); ++cell) {
    const RunSummary& summary = runs[cell].summary;
    if (cell == std::ssize(results.cells)) results.cells.push_back({summary.name});
    Outcome& outcome = results.outcomes.emplace_back(outcome_of(summary, runs[cell].saved.model, results.tolerance));
    outcome.cell = cell;
    outcome.seed = seed;
    results.start_from_truth |= summary.start_from_truth;
  }
  swept.interrupted = std::erase_if(results.outcomes, was_interrupted) > 0;
}

}  // namespace

Swept sweep(const Grid& grid, const Destination& out, const Note& note, const std::atomic<bool>* interrupt) {
  check_seeds(grid.configs.front().seed, grid.options.seeds);
  Paths files = trial_files(out.folder);
  files.insert(files.end(),
               {kResultsFile, kBestFile, kReportFile, fs::path(kTrialsFolder) / (Fingerprint().text() + ".json")});
  Swept swept;
  folder_for(out, files, files_read_by(grid.configs, grid.file)).fill([&] {
    swept = run_grid(grid, out, note, interrupt);
  });
  return swept;
}

Swept compare_seeds(const Request& request, const std::vector<Method>& methods, int64_t seeds, const Destination& out,
                    const WatchMaker& make_watch) {
  const int64_t first = request.base().seed;
  check_seeds(first, seeds);
  const auto seeded = [&](int64_t index) { return request.with({patch_at("seed", first + index)}); };
  std::vector<std::string> names;
  Paths files{kResultsFile, kReportFile, kPartsFile};
  for (int64_t index = 0; index < seeds; ++index) {
    names.push_back(fmt::format("seed-{}", first + index));
    std::ranges::copy(comparison_files(seeded(index), methods, out, names.back()), std::back_inserter(files));
  }
  const ResultsFolder folder = folder_for(out, files, files_read_by({request.base()}, request.file()));
  Swept swept{{.keys = {"learner"}, .tolerance = request.sweep().tolerance, .config = as_json(request.base())}};
  // The first run begins only once its comparison has passed every check.
  bool begun = false;
  const WatchMaker watch = [&](const std::string& name) {
    if (!std::exchange(begun, true)) folder.list_parts(names);
    return make_watch(name);
  };
  folder.fill([&] {
    for (int64_t index = 0; index < seeds && !swept.interrupted; ++index) {
      add_comparison(swept, first + index, compare(seeded(index), methods, out.inside(names[index]), watch));
      if (leads(out.team)) write_sweep_report(out.folder, swept.results);
    }
  });
  return swept;
}

}  // namespace ds2p::internal
