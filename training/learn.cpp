#include <ds2p/training/learn.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/search/levelled_rows.h>
#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/core/runtime/scopes.h>
#include <ds2p/core/runtime/stopwatch.h>
#include <ds2p/data/rows/survey.h>
#include <ds2p/training/loop/fit.h>
#include <ds2p/training/loop/resuming.h>
#include <ds2p/training/recipe/preflight.h>
#include <ds2p/training/recipe/recipe.h>
#include <ds2p/training/recipe/resolve.h>
#include <ds2p/training/recipe/settle.h>

namespace ds2p {

using namespace internal;

namespace {

// Its checkpoints record the job, and it resumes from no other's.
Watch for_job(Watch watch, const LearnOptions& options, const Plan& plan, const Dictionaries& start,
              const Source& data) {
  // A team hashes together, though only its leader may save.
  if (!watch.save && watch.resume.empty() && !data.division().team()) return watch;
  const JobRecord job{options, watch.inputs ? *watch.inputs : fingerprint_of_inputs(start, data)};
  job.check(watch.resume);
  if (!watch.save) return watch;
  watch.save = [job, plan, save = watch.save](Checkpoint checkpoint) {
    job.add_to(checkpoint);
    plan.add_to(checkpoint);
    save(checkpoint);
  };
  return watch;
}

}  // namespace

Learnt learn(const Source& data, const LearnOptions& options, const Dictionaries& start, const Watch& watch) {
  const Stopwatch clock;
  const TrainingScope scope;
  const CancelScope shield(nullptr);
  const LearnOptions resolved = resolve(options, data.features(), start);
  const Survey given = survey(data);
  const Plan plan = Plan::of(resolved, given.nonzero, !start.empty(), watch.resume);
  const Watch checked = for_job(watch, resolved, plan, start, data);
  const Survey found = plan.centre.defined() ? survey(shifted(given.nonzero, plan.centre)) : given;
  check_run(found.nonzero, found.scale, resolved, start);
  const Source samples = rescaled(found.nonzero, found.scale, resolved.scalar_type()).cached();
  const std::unique_ptr<Learner> learner = make_learner(resolved, samples, found.scale, start, plan);
  Summary summary = fit(*learner, samples, resolved.limits, resolved.seed, checked, clock);
  Model model = in_units_of_data(learner->model(), found.scale);
  if (model.encoder && model.encoder->cutoff) model.encoder->at_least_omp = true;
  if (summary.stop() == Stop::kDiverged || summary.stop() == Stop::kInterrupted) return {model, summary};
  std::optional<double> left = resolved.limits.seconds;
  if (left) left = std::max(*left + Deadline::kMoment - summary.seconds, Deadline::kMoment / 4);
  const Deadline deadline(left, watch.interrupt);
  finish_by(data.division().team() ? nullptr : &deadline, [&] {
    if (keep_best_atoms(model, learner->earlier_atoms(), given.nonzero, resolved))
      summary.stages.back().reason += "; the atoms that it was given fit better, and are kept";
    model = settled(model, data, resolved);
  });
  return {model, summary};
}

}  // namespace ds2p
