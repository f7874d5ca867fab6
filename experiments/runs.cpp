#include <ds2p/experiments/runs.h>

#include <algorithm>
#include <set>

#include <ds2p/experiments/scorer.h>
#include <ds2p/io/codes_file.h>
#include <ds2p/io/npy.h>
#include <ds2p/report/report.h>
#include <ds2p/training/learn.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameBytes = 100;

Run execute(const RunConfig& config, const Problem& problem, const fs::path& folder, const WatchMaker& make_watch) {
  const std::string name = config.name.value_or("");
  const Watch outer = make_watch(name);
  Scorer scorer(problem, config);
  const auto observe = [&](const Progress& progress) {
    scorer.observe(progress);
    if (outer.observe) outer.observe(progress);
  };
  const Learnt learnt = learn(problem.training, config, problem.start, {observe, outer.interrupt});

  Run run{.summary = {.name = name,
                      .method = config.method,
                      .data = problem.data_description,
                      .start = problem.start_description,
                      .start_from_truth = config.init_snr || (config.init && config.init == config.truth),
                      .training = learnt.summary},
          .trace = scorer.trace(),
          .config = as_json(config),
          .saved = {learnt.model, problem.preprocessing}};
  // Saved first, so that nothing that goes wrong in scoring can cost the model.
  save_model(folder / kModelFile, run.saved);
  scorer.score(learnt.model, run.summary);
  write_run(folder, run);
  write_report(folder / kReportFile, {run});
  return run;
}

Problem prepare(const Inputs& inputs, const std::vector<RunConfig>& configs) {
  int64_t widest = 0;
  for (const RunConfig& config : configs) widest = std::max(widest, std::ranges::max(config.atoms));
  Problem problem = inputs.prepare(widest);
  for (const RunConfig& config : configs) {
    if (problem.start.empty()) check_sample_count(problem.training.size(), config);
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

Run train(const Request& request, const Destination& out, const WatchMaker& watch) {
  const Inputs inputs(request.base());
  const RunConfig config = inputs.resolve(request.single());
  claim_run_folder(out.folder, out.overwrite);
  return execute(config, prepare(inputs, {config}), out.folder, watch);
}

std::vector<Run> compare(const Request& request, const std::vector<Method>& methods, const Destination& out,
                         const WatchMaker& watch) {
  const Inputs inputs(request.base());
  std::vector<RunConfig> configs;
  std::set<std::string> taken;
  for (const RunConfig& config : request.comparison(methods)) {
    const std::string name = configs.emplace_back(inputs.resolve(config)).name.value_or("");
    check_folder_name(name);
    require(taken.insert(name).second, "two learners are called {:?}: give each its own name", name);
  }
  claim_run_folder(out.folder, out.overwrite);
  for (const std::string& name : taken) claim_run_folder(out.folder / name, out.overwrite);

  const Problem problem = prepare(inputs, configs);
  std::vector<Run> runs;
  for (const RunConfig& config : configs) {
    runs.push_back(execute(config, problem, out.folder / config.name.value_or(""), watch));
    write_report(out.folder / kReportFile, runs);
    if (runs.back().summary.training.stop() == Stop::kInterrupted) break;
  }
  return runs;
}

void generate(const RunConfig& config, const Destination& out) {
  if (!config.data.generator) refuse("the config has no data.generator to generate from");
  const int64_t seed = config.data.seed.value_or(config.seed);
  const Generator generator = in_context("data", [&] { return Generator(*config.data.generator, seed); });
  claim_folder(out.folder, {"data.npy", "codes.npz", "truth.safetensors", "start.safetensors"}, out.overwrite);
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
