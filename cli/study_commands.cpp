#include <ds2p/cli/study_commands.h>

#include <algorithm>

#include <ds2p/cli/signals.h>
#include <ds2p/experiments/inspect.h>
#include <ds2p/experiments/paper/paper.h>
#include <ds2p/experiments/plan.h>
#include <ds2p/experiments/sweep/sweep.h>
#include <ds2p/io/inputs.h>

namespace ds2p::internal {
namespace {

void show_report(const FolderArguments& arguments, const Context& context) {
  context.out << "Report: " << std::filesystem::absolute(arguments.out / kReportFile).string() << '\n';
}

int stopped_early(const Context& context) {
  context.messages << "Interrupted: add --resume to go on.\n";
  return kExitInterrupted;
}

int conclude(const Swept& swept, const FolderArguments& arguments, const Context& context) {
  if (!leads(context.team)) return 0;
  context.out << swept.results.table().text();
  show_report(arguments, context);
  return swept.interrupted ? stopped_early(context) : 0;
}

int show(const Json& result, bool json, const Context& context) {
  context.out << (json ? result.dump(2) + '\n' : outline(result));
  return 0;
}

}  // namespace

int sweep_command(const SweepArguments& arguments, const Context& context) {
  std::vector<Json> patches = arguments.patches;
  if (const auto seeds = arguments.seeds) patches.push_back(patch_at("sweep.seeds", *seeds));
  const Grid grid(Request(arguments.config, patches));
  set_work_to_save(true);
  return conclude(sweep(grid, destination_of(arguments, context), notes_on(context.messages), &stop_requested()),
                  arguments, context);
}

int compare_seeds_command(const CompareArguments& arguments, const std::vector<Method>& methods,
                          const Context& context) {
  const Swept swept = compare_seeds(Request(arguments.config, arguments.patches), methods, arguments.seeds.value_or(1),
                                    destination_of(arguments, context), progress_on(context.messages, context.team));
  const int status = conclude(swept, arguments, context);
  const bool diverged = std::ranges::count(swept.results.outcomes, name_of(Stop::kDiverged), &Outcome::status) > 0;
  return status == 0 && diverged && leads(context.team) ? kExitFailed : status;
}

int inspect_command(const InspectArguments& arguments, const Context& context) {
  const SavedModel saved = open_model(arguments.model);
  Dictionaries truth;
  if (const auto& path = arguments.truth) {
    const SavedModel other = open_model(*path);
    truth = other.model.dictionaries;
    require(other.model.features() == saved.model.features(), "the truth has {} features, and the model {}",
            other.model.features(), saved.model.features());
    // A model that was trained on preprocessed signals has such atoms already.
    if (!other.model.encoder) truth.back() = preprocessing_of(saved.model).apply_to_atoms(truth.back());
  }
  return show(inspect(saved.model, arguments.sparsity, truth), arguments.json, context);
}

int plan_command(const PlanArguments& arguments, const Context& context) {
  PlanOptions options;
  for (const Json& patch : arguments.patches) read_json(patch, options);
  return show(plan(options), arguments.json, context);
}

int paper_command(const PaperArguments& arguments, const Context& context) {
  const PaperOptions options{arguments.quick, arguments.recipe_epochs, arguments.seed};
  if (!reproduce_paper(options, destination_of(arguments, context), notes_on(context.messages),
                       progress_on(context.messages, nullptr)))
    return stopped_early(context);
  show_report(arguments, context);
  return 0;
}

}  // namespace ds2p::internal
