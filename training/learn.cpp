#include <ds2p/training/learn.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/core/runtime/random.h>
#include <ds2p/core/runtime/scopes.h>
#include <ds2p/data/survey.h>
#include <ds2p/training/encoder.h>
#include <ds2p/training/preflight.h>
#include <ds2p/training/recipe.h>
#include <ds2p/training/resuming.h>

namespace ds2p {
namespace {

Model in_units_of_data(Model model, double scale) {
  model.encoder = model.encoder.value_or(EncoderOptions{}).scaled(scale);
  return model;
}

// Sees to it that the encoder and the budget agree, on a sample of the data.
std::optional<EncoderOptions> settled_encoder(Model model, const Source& data, const LearnOptions& options) {
  constexpr int64_t kSamples = 2048;
  constexpr double kSlack = 1.1;
  if (!model.encoder) return std::nullopt;
  EncoderOptions& encoder = *model.encoder;
  const auto codes = [&] { return encode_all(model, data.sample(kSamples, Random(0, "budget"))).codes; };
  if (options.sparsity.empty() && !options.search.value_or(false))
    encoder.omp.sparsity = std::clamp<int64_t>(std::llround(codes().mean_nonzeros()), 1, model.features());
  if (!encoder.cutoff) return encoder;
  // A pipeline's cutoff was set for one stage's dictionary, and may let the whole product go over the budget.
  const auto budget = static_cast<double>(encoder.omp.sparsity);
  encoder.at_least_omp = false;
  if (const SparseCodes own = codes(); own.mean_nonzeros() > kSlack * budget) encoder.cutoff = own.cutoff_for(budget);
  encoder.at_least_omp = true;
  // If it meets the budget only by starving some samples, plain OMP does better.
  return codes().mean_nonzeros() > kSlack * budget ? EncoderOptions{.omp = encoder.omp} : encoder;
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
  finish_by(data.division().team() ? nullptr : &deadline,
            [&] { model.encoder = settled_encoder(model, samples, resolved); });
  return {in_units_of_data(model, found.scale), summary};
}

StreamLearner::StreamLearner(LearnOptions options, Dictionaries start)
    : given_(options), options_(std::move(options)), start_(std::move(start)) {
  require(traits_of(options_.method).batches, "method {} needs all the data at once: use learn()",
          name_of(options_.method));
  require(!options_.search.value_or(false), "the search needs all the data at once: use learn()");
  options_.search = false;
  if (options_.method == Method::kAuto) options_.method = Method::kAutoencoder;
}

Step StreamLearner::update(const at::Tensor& signals) {
  const TrainingScope scope;
  const int64_t features = Source(signals).features();
  check_finite(signals, "signals");
  at::Tensor rows = signals.detach().cpu();
  rows = rows.index({rows.ne(0).sum(1) > 0});
  if (held_.defined()) {
    require(features == held_.size(1), "signals have {} features, but earlier ones had {}", features, held_.size(1));
    rows = at::cat({held_, rows});
  } else {
    options_ = resolve(options_, features, start_);
  }
  const bool enough = rows.size(0) >= (learner_ || !start_.empty() ? 1 : std::ranges::max(options_.atoms));
  held_ = enough ? rows.new_empty({0, features}) : rows;
  if (!enough) return {};
  if (!learner_) begin(rows.clone(), signals.size(0));
  return learner_->step(rescaled(rows, scale_, options_.scalar_type()).cached());
}

void StreamLearner::begin(at::Tensor rows, int64_t batch_size) {
  first_ = std::move(rows);
  scale_ = survey(first_).scale;
  options_.batch_size = batch_size;
  check_run(first_, scale_, options_, start_);
  learner_ = make_learner(options_, rescaled(first_, scale_, options_.scalar_type()).cached(), scale_, start_);
}

// The learner is made again from the rows that it began with, and then given its state.
void StreamLearner::exchange(State& state) {
  state("held", held_);
  state("first", first_);
  if (state.restoring() && held_.defined()) options_ = resolve(options_, held_.size(1), start_);
  int64_t batch_size = options_.batch_size.value_or(0);
  state("batch_size", batch_size);
  if (!first_.defined()) return;
  if (state.restoring()) begin(first_, batch_size);
  state("learner", *learner_);
}

Checkpoint StreamLearner::checkpoint() {
  Checkpoint saved{State::save(*this)};
  JobRecord{given_, fingerprint_of_inputs(start_, std::nullopt)}.add_to(saved);
  return saved;
}

void StreamLearner::resume(const Checkpoint& checkpoint) {
  const TrainingScope scope;
  require(checkpoint.size() == 1 && checkpoint.front().contains("batch_size"),
          "the checkpoint is not a StreamLearner's");
  JobRecord{given_, fingerprint_of_inputs(start_, std::nullopt)}.check(checkpoint);
  StreamLearner fresh(given_, start_);
  State::restore(checkpoint.front(), fresh);
  *this = std::move(fresh);
}

Model StreamLearner::model() const {
  require(learner_ != nullptr, "there is no model yet: feed at least as many non-zero rows as there are atoms");
  return in_units_of_data(learner_->model(), scale_);
}

}  // namespace ds2p
