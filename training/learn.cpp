#include <ds2p/training/learn.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/random.h>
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
#include <ds2p/training/scoring/model_codes.h>

namespace ds2p {

using namespace internal;

namespace {

// Sees to it that the encoder and the budget agree, on a sample of the data.
Model settled(Model model, const Source& data, const LearnOptions& options) {
  constexpr int64_t kSamples = 2048;
  constexpr double kSlack = 1.1;
  if (!model.encoder) return model;
  EncoderOptions& encoder = *model.encoder;
  const auto codes = [&] { return encode_all(model, data.sample(kSamples, Random(0, "budget"))).codes; };
  if (options.sparsity.empty() && !options.search.value_or(false)) {
    model.budget = std::clamp<int64_t>(std::llround(codes().mean_nonzeros()), 1, model.features());
    if (encoder.coder == Coder::kOmp) encoder.omp.sparsity = *model.budget;
  }
  if (!encoder.cutoff || !model.budget) return model;

  // A pipeline's cutoff was set for one stage's dictionary, and may let the whole product go over the budget.
  const auto budget = static_cast<double>(*model.budget);
  encoder.at_least_omp = false;
  if (const SparseCodes own = codes(); own.mean_nonzeros() > kSlack * budget) encoder.cutoff = own.cutoff_for(budget);
  encoder.at_least_omp = true;
  // If it meets the budget only by starving some samples, plain OMP does better.
  if (codes().mean_nonzeros() > kSlack * budget) encoder = {.omp = encoder.omp};
  return model;
}

// Its checkpoints record the job, and it resumes from no other's.
Watch for_job(Watch watch, const LearnOptions& options, const Dictionaries& start, const Source& data) {
  // A team hashes together, though only its leader may save.
  if (!watch.save && watch.resume.empty() && !data.division().team()) return watch;
  const JobRecord job{options, watch.inputs ? *watch.inputs : fingerprint_of_inputs(start, data)};
  job.check(watch.resume);
  if (!watch.save) return watch;
  watch.save = [job, save = watch.save](Checkpoint checkpoint) {
    job.add_to(checkpoint);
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
  const Survey found = survey(data);
  const Watch checked = for_job(watch, resolved, start, data);
  check_run(found.nonzero, found.scale, resolved, start);
  const Source samples = rescaled(found.nonzero, found.scale, resolved.scalar_type()).cached();
  const std::unique_ptr<Learner> learner = make_learner(resolved, samples, found.scale, start);
  const Summary summary = fit(*learner, samples, resolved.limits, resolved.seed, checked, clock);
  Model model = learner->model();
  if (model.encoder && model.encoder->cutoff) model.encoder->at_least_omp = true;
  if (summary.stop() == Stop::kDiverged || summary.stop() == Stop::kInterrupted)
    return {in_units_of_data(model, found.scale), summary};
  std::optional<double> left = resolved.limits.seconds;
  if (left) left = std::max(*left + Deadline::kMoment - summary.seconds, Deadline::kMoment / 4);
  const Deadline deadline(left, watch.interrupt);
  finish_by(data.division().team() ? nullptr : &deadline, [&] { model = settled(model, samples, resolved); });
  return {in_units_of_data(model, found.scale), summary};
}

}  // namespace ds2p
