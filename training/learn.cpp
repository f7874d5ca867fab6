#include <ds2p/training/learn.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/random.h>
#include <ds2p/core/scopes.h>
#include <ds2p/data/survey.h>
#include <ds2p/training/encoder.h>
#include <ds2p/training/recipe.h>

namespace ds2p {
namespace {

constexpr double kFloatDecades = 32;

Source rescaled(const Source& data, double scale, at::ScalarType dtype) {
  return data
      .map([=](const at::Tensor& rows) {
        return (rows.to(at::promote_types(rows.scalar_type(), dtype)) / scale).to(dtype);
      })
      .cached();
}

Model in_units_of_data(Model model, double scale) {
  model.encoder = model.encoder.value_or(EncoderOptions{}).scaled(scale);
  return model;
}

// A pipeline's cutoff was set for one stage's dictionary, and may let the whole product go over the budget.
void hold_to_budget(Model& model, const Source& data) {
  constexpr int64_t kSamples = 2048;
  if (!model.encoder || !model.encoder->cutoff) return;
  const at::Tensor signals = data.sample(kSamples, Random(0, "budget")).gathered();
  const SparseCodes codes = Encoder(model, signals.size(0)).encode(signals);
  const auto budget = static_cast<double>(model.encoder->omp.sparsity);
  if (codes.mean_nonzeros() > 1.1 * budget) model.encoder->cutoff = codes.cutoff_for(budget);
}

}  // namespace

void check_sample_count(int64_t samples, const LearnOptions& options) {
  const int64_t atoms = std::ranges::max(options.atoms);
  require(samples >= atoms,
          "the data has {} non-zero rows, fewer than the {} atoms to learn: give more rows (ten an atom is a fair "
          "start), or ask for fewer atoms",
          samples, atoms);
}

Learnt learn(const Source& data, const LearnOptions& options, const Dictionaries& start, const Watch& watch) {
  const Stopwatch clock;
  const TrainingScope scope;
  const LearnOptions resolved = resolve(options, data.features(), start);
  const Survey found = survey(data);
  require(resolved.dtype == Precision::kFloat64 || std::abs(std::log10(found.scale)) < kFloatDecades,
          "the data's rms norm is {:.3g}, past what float32 can encode: rescale it, or use dtype float64", found.scale);
  if (start.empty()) check_sample_count(found.nonzero.size(), resolved);
  const Source samples = rescaled(found.nonzero, found.scale, resolved.scalar_type());
  const std::unique_ptr<Learner> learner = make_learner(resolved, samples, found.scale, start);
  const Summary summary = fit(*learner, samples, resolved.limits, resolved.seed, watch, clock);
  Model model = in_units_of_data(learner->model(), found.scale);
  hold_to_budget(model, found.nonzero);
  return {model, summary};
}

StreamLearner::StreamLearner(LearnOptions options, Dictionaries start)
    : options_(std::move(options)), start_(std::move(start)) {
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
  if (!learner_) scale_ = survey(rows).scale;
  const Source batch = rescaled(rows, scale_, options_.scalar_type());
  if (!learner_) {
    options_.batch_size = signals.size(0);
    learner_ = make_learner(options_, batch, scale_, start_);
  }
  return learner_->step(batch);
}

Model StreamLearner::model() const {
  require(learner_ != nullptr, "there is no model yet: feed at least as many non-zero rows as there are atoms");
  return in_units_of_data(learner_->model(), scale_);
}

}  // namespace ds2p
