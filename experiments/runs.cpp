#include <ds2p/experiments/runs.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include <ds2p/algorithms/bounded_sample.h>
#include <ds2p/experiments/checkpoints.h>
#include <ds2p/experiments/scorer.h>
#include <ds2p/io/codes_file.h>
#include <ds2p/io/npy.h>
#include <ds2p/report/report.h>
#include <ds2p/training/learn.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameBytes = 100;

std::string describe_start(const LearnOptions& options) {
  constexpr std::array kWords{"data samples",
                              "random atoms",
                              "the overcomplete DCT",
                              "the data's singular vectors",
                              "the pairwise spectral method",
                              "the pairwise spectral method, by Oja's rule"};
  const char* start = kWords.at(static_cast<size_t>(options.start.value_or(Start::kSamples)));
  return fmt::format("{}{}", options.search.value_or(false) ? "a search from " : "", start);
}

std::optional<FolderClaim> claim_for(const fs::path& folder, const Destination& out) {
  return leads(out.team) ? std::optional(claim_run_folder(folder, policy_of(out))) : std::nullopt;
}

// A run that has its folder, and has yet to begin.
struct Job {
  Job(RunConfig resolved, fs::path where, const Destination& out)
      : config(std::move(resolved)),
        folder(std::move(where)),
        claim(claim_for(folder, out)),
        checkpoints(folder, config, out.resume) {}

  RunConfig config;
  fs::path folder;
  std::optional<FolderClaim> claim;  // Only the leader has one.
  RunCheckpoints checkpoints;
};

Learnt learn_with_checkpoints(const Job& job, const Problem& problem, Scorer& scorer, const Watch& outer) {
  if (!job.claim)
    return learn(problem.training, job.config, problem.start,
                 {.interrupt = outer.interrupt, .resume = job.checkpoints.stages()});
  const Watch watch{.observe =
                        [&](const Progress& progress) {
                          scorer.observe(progress);
                          if (outer.observe) outer.observe(progress);
                        },
                    .interrupt = outer.interrupt,
                    .save = [&](const Checkpoint& stages) { job.checkpoints.save(stages, scorer.trace()); },
                    .resume = job.checkpoints.stages()};
  const bool first = !fs::exists(job.folder / kCheckpointFile);
  try {
    return learn(problem.training, job.config, problem.start, watch);
  } catch (const InputError&) {
    // Other options cannot resume it, and it would stand in their way.
    if (first) fs::remove(job.folder / kCheckpointFile);
    throw;
  }
}

Run execute(const Job& job, const Problem& problem, const WatchMaker& make_watch) {
  const RunConfig& config = job.config;
  const std::string name = config.name.value_or("");
  Scorer scorer(problem, config, job.checkpoints.trace());
  const Learnt learnt = learn_with_checkpoints(job, problem, scorer, make_watch(name));
  Run run{.summary = {.name = name,
                      .method = config.method,
                      .data = problem.data_description,
                      .start = config.start ? describe_start(config) : problem.start_description,
                      .start_from_truth = config.init_snr || (config.init && config.init == config.truth),
                      .training = learnt.summary},
          .trace = scorer.trace(),
          .config = as_json(config),
          .saved = {learnt.model, problem.preprocessing}};
  // Scoring needs only a sample of the data, which a team reads together. The model is saved first.
  const auto with_sample = [&] {
    Problem sampled = problem;
    const Model& model = learnt.model;
    sampled.training =
        bounded_sample(problem.training, model.dictionaries.front().size(0), model.sparsity().front(), 0).undivided();
    return sampled;
  };
  if (!job.claim) {
    with_sample();
    return run;
  }
  write_run(job.folder, run, [&](Run& scored) {
    const Problem sampled = with_sample();
    save_examples(job.folder, Scorer(sampled, config, {}).score(learnt.model, scored.summary));
  });
  write_report(job.folder / kReportFile, {run}, {job.folder});
  return run;
}

Problem prepare(const Inputs& inputs, std::vector<Job>& jobs) {
  int64_t widest = 0;
  for (const Job& job : jobs) widest = std::max(widest, std::ranges::max(job.config.atoms));
  Problem problem = inputs.prepare(widest);
  for (Job& job : jobs) {
    if (problem.start.empty()) check_sample_count(problem.training.size(), job.config);
    job.checkpoints.set_inputs(problem);
  }
  return problem;
}

void check_folder_name(const std::string& name) {
  require(!name.empty() && name.size() <= kMaxNameBytes && !name.starts_with('.') && name != kReportFile &&
              name.find_first_of(std::string_view("/\0", 2)) == std::string::npos,
          "the learner's name {:?} cannot be a folder's: use 1 to {} bytes, with no slash and no leading dot", name,
          kMaxNameBytes);
}

}  // namespace

Existing policy_of(const Destination& out) {
  require(!out.overwrite || !out.resume, "--overwrite and --resume are both given: keep one");
  if (out.resume) return Existing::kResume;
  return out.overwrite ? Existing::kOverwrite : Existing::kRefuse;
}

Run train(const Request& request, const Destination& out, const WatchMaker& watch) {
  const Inputs inputs(request.base(), out.team);
  std::vector<Job> jobs{{inputs.resolve(request.single()), out.folder, out}};
  return execute(jobs.front(), prepare(inputs, jobs), watch);
}

std::vector<Run> compare(const Request& request, const std::vector<Method>& methods, const Destination& out,
                         const WatchMaker& watch) {
  const Inputs inputs(request.base(), out.team);
  std::vector<RunConfig> configs;
  std::set<std::string> taken;
  for (const RunConfig& config : request.comparison(methods)) {
    const std::string name = configs.emplace_back(inputs.resolve(config)).name.value_or("");
    check_folder_name(name);
    require(taken.insert(name).second, "two learners are called {:?}: give each its own name", name);
  }
  const std::optional<FolderClaim> claim = claim_for(out.folder, out);
  std::vector<Job> jobs;
  jobs.reserve(configs.size());
  for (const RunConfig& config : configs) jobs.emplace_back(config, out.folder / config.name.value_or(""), out);

  const Problem problem = prepare(inputs, jobs);
  std::vector<Run> runs;
  std::vector<fs::path> folders;
  for (const Job& job : jobs) {
    runs.push_back(execute(job, problem, watch));
    folders.push_back(job.folder);
    if (claim) write_report(out.folder / kReportFile, runs, folders);
    if (runs.back().summary.training.stop() == Stop::kInterrupted) break;
  }
  return runs;
}

void generate(const RunConfig& config, const Destination& out) {
  if (!config.data.generator) refuse("the config has no data.generator to generate from");
  const int64_t seed = config.data.seed.value_or(config.seed);
  const Generator generator = in_context("data", [&] { return Generator(*config.data.generator, seed); });
  const std::vector<std::string> files{"data.npy", "codes.npz", "truth.safetensors", "start.safetensors"};
  const FolderClaim claim(out.folder, files, policy_of(out), /*resumable=*/false);
  const at::ScalarType dtype = config.scalar_type();
  const Source signals = generator.source();
  write_npy(out.folder / "data.npy", signals, dtype);
  SparseCodes codes = generator.codes(at::arange(signals.size()));
  codes.values = codes.values.to(dtype);
  write_codes(out.folder / "codes.npz", {codes});
  save_model(out.folder / "truth.safetensors", {Model{generator.truth()}.to(dtype)});
  if (config.init_snr)
    save_model(out.folder / "start.safetensors",
               {Model{warm_start(generator.truth(), *config.init_snr, seed)}.to(dtype)});
}

}  // namespace ds2p
