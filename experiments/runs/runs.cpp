#include <ds2p/experiments/runs/runs.h>

#include <algorithm>
#include <array>
#include <utility>

#include <ds2p/core/storage/files.h>
#include <ds2p/data/rows/survey.h>
#include <ds2p/experiments/runs/checkpoints.h>
#include <ds2p/io/arrays/npy.h>
#include <ds2p/io/results/codes_file.h>
#include <ds2p/report/report.h>
#include <ds2p/training/recipe/preflight.h>
#include <ds2p/training/recipe/unused_keys.h>
#include <ds2p/training/scoring/scorer.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameBytes = 100;

// A run that has yet to begin.
struct Job {
  Job(RunConfig resolved, Destination where, const Paths& inputs)
      : config(std::move(resolved)),
        out(std::move(where)),
        folder(out, run_files(), inputs),
        checkpoints(out.folder, config, out.resume) {}

  RunConfig config;
  Destination out;
  ResultsFolder folder;
  RunCheckpoints checkpoints;
};

Run learn_and_write(const Job& job, const LoadedProblem& problem, const std::optional<Standout>& standout,
                    const Watch& outer) {
  const RunConfig& config = job.config;
  Scorer scorer(problem, config, job.checkpoints.trace(), outer.interrupt);
  Watch watch{.interrupt = outer.interrupt,
              .resume = job.checkpoints.stages(),
              .inputs = problem.data_fingerprint + problem.start_fingerprint};
  if (leads(job.out.team)) {
    watch.observe = outer.observe;
    watch.save = [&](const Checkpoint& stages) { job.checkpoints.save(stages, scorer.trace()); };
  }
  Run run = scorer.learn(watch);
  run.summary.name = config.name.value_or("");
  run.summary.start_from_truth = config.init_snr || (config.init && config.init == config.truth);
  run.config = saved_json(config);
  const auto score = [&] { scorer.score(run, standout); };
  if (!leads(job.out.team)) {
    score();
    return run;
  }
  write_run(job.out.folder, run, score);
  write_file(job.out.folder / kReportFile, render_report({run}));
  return run;
}

Run execute(const Job& job, const LoadedProblem& problem, const std::optional<Standout>& standout, const Watch& watch) {
  Run run;
  job.folder.fill([&] { run = learn_and_write(job, problem, standout, watch); });
  return run;
}

LoadedProblem prepare(const Inputs& inputs, std::vector<Job>& jobs) {
  int64_t widest = 0;
  for (const Job& job : jobs) widest = std::max(widest, std::ranges::max(job.config.atoms));
  LoadedProblem problem = inputs.prepare(widest);
  for (Job& job : jobs) job.checkpoints.set_inputs(problem);
  return problem;
}

void check_folder_name(const std::string& name) {
  require(!name.empty() && name.size() <= kMaxNameBytes && !name.starts_with('.') && name != kReportFile &&
              name != kPartsFile && name.find_first_of(std::string_view("/\0", 2)) == std::string::npos,
          "the learner's name {:?} cannot be a folder's: use 1 to {} bytes, with no slash and no leading dot", name,
          kMaxNameBytes);
}

std::vector<std::string> names_of(const std::vector<RunConfig>& configs) {
  std::vector<std::string> names;
  for (const RunConfig& config : configs) {
    const std::string name = config.name.value_or(std::string(name_of(chosen_method(config))));
    check_folder_name(name);
    require(std::ranges::count(names, name) == 0, "two learners are called {:?}: give each its own name", name);
    names.push_back(name);
  }
  return names;
}

Paths files_of_comparison(const std::vector<std::string>& names, const fs::path& inner) {
  Paths files{inner / kReportFile, inner / kPartsFile};
  for (const std::string& name : names) std::ranges::copy(run_files(inner / name), std::back_inserter(files));
  return files;
}

std::vector<Job> jobs_of(const Inputs& inputs, const std::vector<RunConfig>& configs, const Destination& out,
                         const Paths& read) {
  const std::vector<std::string> names = names_of(configs);
  std::vector<Job> jobs;
  jobs.reserve(configs.size());
  for (size_t i = 0; i < configs.size(); ++i) jobs.emplace_back(inputs.resolve(configs[i]), out.inside(names[i]), read);
  return jobs;
}

}  // namespace

Run train(const Request& request, const Destination& out, const WatchMaker& watch) {
  const Inputs inputs(request.base(), out.team, out.note);
  std::vector<Job> jobs{{inputs.resolve(request.single()), out, files_read_by({request.base()}, request.file())}};
  const LoadedProblem problem = prepare(inputs, jobs);
  const std::optional<Standout> standout = problem.find_standout({});
  return execute(jobs.front(), problem, standout, watch(jobs.front().config.name.value_or("")));
}

Paths comparison_files(const Request& request, const std::vector<Method>& methods, const Destination& out,
                       const fs::path& inner) {
  const std::vector<RunConfig> configs = request.comparison(methods);
  if (out.resume && fs::exists(out.folder / inner)) jobs_of(Inputs(request.base()), configs, out.inside(inner), {});
  return files_of_comparison(names_of(configs), inner);
}

std::vector<Run> compare(const Request& request, const std::vector<Method>& methods, const Destination& out,
                         const WatchMaker& make_watch) {
  const Inputs inputs(request.base(), out.team, out.note);
  const std::vector<RunConfig> configs = request.comparison(methods);
  const std::vector<std::string> names = names_of(configs);
  const Paths read = files_read_by({request.base()}, request.file());
  const ResultsFolder folder(out, files_of_comparison(names, {}), read);
  std::vector<Job> jobs = jobs_of(inputs, configs, out, read);
  const LoadedProblem problem = prepare(inputs, jobs);
  // No learner may be refused once another has written.
  const Survey found = survey(problem.training);
  for (const Job& job : jobs) check_run(found.nonzero, found.scale, job.config, problem.start);
  const std::optional<Standout> standout = problem.find_standout({});

  std::vector<Run> runs;
  folder.fill([&] {
    for (const Job& job : jobs) {
      const Watch watch = make_watch(job.config.name.value_or(""));
      if (runs.empty()) folder.list_parts(names);
      runs.push_back(execute(job, problem, standout, watch));

      if (leads(out.team)) write_file(out.folder / kReportFile, render_report(runs));
      const bool asked_to_stop = !out.team && watch.interrupt != nullptr && *watch.interrupt;
      if (asked_to_stop || runs.back().summary.training.stop() == Stop::kInterrupted) break;
    }
  });
  return runs;
}

void generate(const Request& request, const Destination& out) {
  const RunConfig& config = request.base();
  if (!config.data.generator) refuse("the config has no data.generator to generate from");
  const int64_t seed = config.data.seed.value_or(config.seed);
  const Generator generator = in_context("data", [&] { return Generator(*config.data.generator, seed); });
  FolderPlan plan{
      out.folder, {"data.npy", "codes.npz", "truth.safetensors"}, files_read_by({}, request.file()), out.existing()};
  // Without --overwrite, an earlier start would pass for this data's.
  (config.init_snr || !out.overwrite ? plan.files : plan.earlier).emplace_back("start.safetensors");
  plan.carry_out([&] {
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
  });
}

}  // namespace ds2p::internal
