#include <ds2p/cli/study_commands.h>

#include <algorithm>

#include <ds2p/cli/signals.h>
#include <ds2p/experiments/inspect.h>
#include <ds2p/experiments/paper/paper.h>
#include <ds2p/experiments/plan.h>
#include <ds2p/experiments/sweep/sweep.h>
#include <ds2p/io/inputs.h>

namespace ds2p {
namespace {

void show_report(const Arguments& arguments, Streams streams) {
  streams.out << "Report: " << std::filesystem::absolute(arguments.out / kReportFile).string() << '\n';
}

int stopped_early(Streams streams) {
  streams.messages << "Interrupted: add --resume to go on.\n";
  return kExitInterrupted;
}

int conclude(const Swept& swept, const Arguments& arguments, Streams streams) {
  if (!leads(arguments.team)) return 0;
  streams.out << swept.results.table().text();
  show_report(arguments, streams);
  return swept.interrupted ? stopped_early(streams) : 0;
}

int show(const Json& result, const Arguments& arguments, Streams streams) {
  streams.out << (arguments.study.json ? result.dump(2) + '\n' : outline(result));
  return 0;
}

}  // namespace

int sweep_command(const Arguments& arguments, Streams streams) {
  std::vector<Json> patches = arguments.patches;
  if (const auto seeds = arguments.study.seeds) patches.push_back(patch_at("sweep.seeds", *seeds));
  const Grid grid(Request(arguments.config, patches));
  set_work_to_save(true);
  return conclude(sweep(grid, destination_of(arguments, streams), notes_on(streams.messages), &stop_requested()),
                  arguments, streams);
}

int compare_seeds_command(const Arguments& arguments, const std::vector<Method>& methods, Streams streams) {
  const Swept swept =
      compare_seeds(Request(arguments.config, arguments.patches), methods, arguments.study.seeds.value_or(1),
                    destination_of(arguments, streams), progress_on(streams.messages, arguments.team));
  const int status = conclude(swept, arguments, streams);
  const bool diverged = std::ranges::count(swept.results.outcomes, name_of(Stop::kDiverged), &Outcome::status) > 0;
  return status == 0 && diverged && leads(arguments.team) ? kExitFailed : status;
}

int inspect_command(const Arguments& arguments, Streams streams) {
  const SavedModel saved = open_model(arguments.model);
  Dictionaries truth;
  if (const auto& path = arguments.study.truth) {
    const SavedModel other = open_model(*path);
    truth = other.model.dictionaries;
    require(other.model.features() == saved.model.features(), "the truth has {} features, and the model {}",
            other.model.features(), saved.model.features());
    // A model that was trained on preprocessed signals has such atoms already.
    if (!other.model.encoder) truth.back() = preprocessing_of(saved.model).apply_to_atoms(truth.back());
  }
  return show(inspect(saved.model, arguments.coder.sparsity, truth), arguments, streams);
}

int plan_command(const Arguments& arguments, Streams streams) {
  PlanOptions options;
  for (const Json& patch : arguments.patches) read_json(patch, options);
  return show(plan(options), arguments, streams);
}

int paper_command(const Arguments& arguments, Streams streams) {
  const PaperOptions options{arguments.study.quick, arguments.study.recipe_epochs, arguments.seed};
  if (!reproduce_paper(options, destination_of(arguments, streams), notes_on(streams.messages),
                       progress_on(streams.messages, nullptr)))
    return stopped_early(streams);
  show_report(arguments, streams);
  return 0;
}

}  // namespace ds2p
