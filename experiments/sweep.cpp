#include <ds2p/experiments/sweep.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/files.h>
#include <ds2p/core/fingerprint.h>
#include <ds2p/experiments/scorer.h>
#include <ds2p/training/learn.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTrialsFolder = "trials";
constexpr const char* kBestFile = "best.json";
constexpr int64_t kMaxTrialBytes = 1 << 16;

at::Tensor bytes_of(const std::string& text) { return at::tensor(std::vector<uint8_t>(text.begin(), text.end())); }

bool recovered(const Outcome& outcome) {
  return outcome.measures.contains("recovered") && outcome.measures.at("recovered") > 0;
}

bool was_interrupted(const Outcome& outcome) { return outcome.status == name_of(Stop::kInterrupted); }

// Single runs, each made once and then read from its file.
class Trials {
 public:
  Trials(fs::path folder, double tolerance, const std::atomic<bool>* interrupt)
      : folder_(std::move(folder)), tolerance_(tolerance), interrupt_(interrupt) {}

  Outcome run(const RunConfig& config) {
    if (interrupt_ != nullptr && *interrupt_) return {.status = std::string(name_of(Stop::kInterrupted))};
    try {
      return run_or_recall(config);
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
      require(outcome.measures.empty() || outcome.measures.contains("recovered"),
              "sweep.bisect needs a truth to tell recovery by: give data.generator or truth");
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
      inputs_.emplace(config);
      source_ = source;
    }
    const RunConfig resolved = inputs_->resolve(config);
    // Cells that share their data share its split, whatever their widths, so their held-out errors compare.
    if (!problem_) problem_ = inputs_->prepare(0);
    const Problem& problem = *problem_;

    Fingerprint name;
    name.add(
        bytes_of(plain_text({as_json(resolved), problem.data_fingerprint, problem.start_fingerprint, tolerance_})));
    const fs::path file = folder_ / (name.text() + ".json");
    if (fs::exists(file)) {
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
  double tolerance_;
  const std::atomic<bool>* interrupt_;
  Json source_;
  std::optional<Inputs> inputs_;
  std::optional<Problem> problem_;
};

std::optional<FolderClaim> claim_for(const Destination& out, const std::vector<std::string>& files) {
  const Existing existing = policy_of(out);
  if (!leads(out.team)) return std::nullopt;
  require(!fs::exists(out.folder / kModelFile), "{} holds a single run: choose another folder", out.folder.string());
  return FolderClaim(out.folder, files, existing);
}

// Only what a sweep wrote.
void forget_trials(const fs::path& folder) {
  std::error_code missing;
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(folder, missing), {})) {
    const std::string stem = file.stem().string();
    if (file.extension() == ".json" && stem.size() == Fingerprint().text().size() &&
        stem.find_first_not_of("0123456789abcdef") == std::string::npos)
      fs::remove(file);
  }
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

}  // namespace

Swept sweep(const Grid& grid, const Destination& out, const Note& note, const std::atomic<bool>* interrupt) {
  const SweepOptions& options = grid.options;
  check_seeds(grid.configs.front().seed, options.seeds);
  const std::optional<FolderClaim> claim = claim_for(out, {kTrialsFolder, kResultsFile, kBestFile, kReportFile});
  if (claim && out.overwrite) forget_trials(out.folder / kTrialsFolder);
  // No process begins before the leader has the folder.
  if (out.team) out.team->sum(at::zeros(1));

  Trials trials(out.folder / kTrialsFolder, options.tolerance, interrupt);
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
  if (!claim) return swept;
  write_sweep_report(out.folder, results);
  if (ran) {
    const Json best = as_json(grid.configs[results.ranking().front()]);
    write_file(out.folder / kBestFile, best.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
  }
  return swept;
}

Swept compare_seeds(const Request& request, const std::vector<Method>& methods, int64_t seeds, const Destination& out,
                    const WatchMaker& watch) {
  check_seeds(request.base().seed, seeds);
  const std::optional<FolderClaim> claim = claim_for(out, {kResultsFile, kReportFile});
  Swept swept{{.keys = {"learner"}, .tolerance = request.sweep().tolerance, .config = as_json(request.base())}};
  SweepResults& results = swept.results;
  for (int64_t seed = request.base().seed; seed < request.base().seed + seeds && !swept.interrupted; ++seed) {
    Destination inner = out;
    inner.folder /= fmt::format("seed-{}", seed);
    const std::vector<Run> runs = compare(request.with({patch_at("seed", seed)}), methods, inner, watch);
    for (int64_t cell = 0; cell < std::ssize(runs); ++cell) {
      const RunSummary& summary = runs[cell].summary;
      if (cell == std::ssize(results.cells)) results.cells.push_back({summary.name});
      Outcome& outcome = results.outcomes.emplace_back(outcome_of(summary, runs[cell].saved.model, results.tolerance));
      outcome.cell = cell;
      outcome.seed = seed;
      results.start_from_truth |= summary.start_from_truth;
    }
    swept.interrupted = std::erase_if(results.outcomes, was_interrupted) > 0;
    if (claim) write_sweep_report(out.folder, results);
  }
  return swept;
}

}  // namespace ds2p
