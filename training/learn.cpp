#include <ds2p/training/learn.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/alternation.h>
#include <ds2p/algorithms/pipelines.h>
#include <ds2p/algorithms/plain_coding.h>
#include <ds2p/algorithms/starts.h>
#include <ds2p/core/device.h>
#include <ds2p/core/scopes.h>
#include <ds2p/data/survey.h>
#include <ds2p/training/autoencoder_learner.h>
#include <ds2p/training/encoder.h>

namespace ds2p {
namespace {

constexpr int64_t kOnlineBatch = 512;
// K-SVD holds a dense residual for each sample of a step.
constexpr int64_t kMaxKsvdValues = int64_t{1} << 25;

Source rescaled(const Source& data, double scale, at::ScalarType dtype) {
  return data
      .map([=](const at::Tensor& rows) {
        return (rows.to(at::promote_types(rows.scalar_type(), dtype)) / scale).to(dtype);
      })
      .cached();
}

// The model in the data's units. Whatever its own coder, it remembers its budget for those who choose OMP instead.
Model finish(const Learner& learner, const LearnOptions& options, double scale) {
  Model model = learner.model();
  EncoderOptions encoder = model.encoder.value_or(EncoderOptions{}).scaled(scale);
  const int64_t layer = model.span(0).first - 1;
  encoder.omp = {.sparsity = std::min(options.shape().hidden_sparsity(layer), model.features()),
                 .nonnegative = options.shape().has_nonnegative_codes(layer)};
  model.encoder = encoder;
  return model;
}

// A pipeline's cutoff was set for one stage's dictionary, and may let the whole product go over the budget.
void hold_to_budget(Model& model, const Source& data) {
  constexpr int64_t kSamples = 2048;
  if (!model.encoder || !model.encoder->cutoff) return;
  const at::Tensor signals =
      data.rows(at::tensor(Random(0, "budget").choose(std::min(kSamples, data.size()), data.size())));
  const SparseCodes codes = Encoder(model, signals.size(0)).encode(signals);
  const auto budget = static_cast<double>(model.encoder->omp.sparsity);
  if (codes.mean_nonzeros() > 1.1 * budget) model.encoder->cutoff = codes.cutoff_for(budget);
}

// A given start may have atoms of any norm, or zero ones, which would never move.
Dictionaries prepare_start(const Dictionaries& given, const LearnOptions& options) {
  Dictionaries start;
  for (const at::Tensor& layer : given) start.push_back(layer.detach().to(at::kCPU, at::kDouble));
  start = normalised(start);
  for (at::Tensor& layer : start) {
    const at::Tensor zero = (layer.ne(0).sum(1) == 0).nonzero().squeeze(1);
    layer = layer.index_copy(0, zero, unit_rows(normal_rows(zero, layer.size(1), options.seed, "zero atoms")))
                .to(options.scalar_type())
                .contiguous();
  }
  return start;
}

std::unique_ptr<Learner> shallow_learner(const LearnOptions& options, const at::Tensor& start,
                                         const std::vector<double>& lambda, const Source& data) {
  const CodeBudget budget{options.sparsity.front(), false, options.nonnegative != Nonnegative::kNone};
  AlternationOptions alternation{.batch_size = options.batch_size};
  if (options.method == Method::kOnline) {
    alternation.batch_size = options.batch_size.value_or(kOnlineBatch);
    const auto fixed = lambda.empty() ? std::nullopt : std::optional(lambda.front());
    return std::make_unique<Alternation>(start, lasso_coding(budget, fixed), online_update(), alternation);
  }
  if (options.method == Method::kMod)
    return std::make_unique<Alternation>(start, omp_coding(budget), least_squares_update(), alternation);
  if (!options.batch_size && data.size() * data.features() > kMaxKsvdValues)
    alternation.batch_size = ceil_div(kMaxKsvdValues, data.features());
  return std::make_unique<Alternation>(start, omp_coding(budget), ksvd_update(budget.nonnegative), alternation);
}

// From zero, layer ℓ passes inward S(u·Dᵀ, λ_ℓ) times its step size. If nothing reaches layer 1 for any sample, every
// code stays at zero and no update can move the atoms.
void check_lambda(const Dictionaries& start, const Source& data, const std::vector<double>& lambda, double scale) {
  std::vector<double> strongest(start.size());
  for (int64_t begin = 0; begin < data.size(); begin += Source::kBlockRows) {
    at::Tensor passed = data.slice(begin, std::min(begin + Source::kBlockRows, data.size()));
    for (auto l = std::ssize(start) - 1; l >= 0; --l) {
      passed = passed.mm(start[l].t());
      strongest[l] = std::max(strongest[l], passed.abs().max().item<double>());
      passed = at::softshrink(passed, std::min(lambda[l], strongest[l]));
    }
    if (strongest.front() > lambda.front()) return;
  }
  auto l = std::ssize(start) - 1;
  while (strongest[l] > lambda[l]) --l;
  refuse(
      "lambda = {:.4g} for layer {} zeroes every code: for this data it must be below {:.4g}, and about a tenth of "
      "that is usual",
      lambda[l] * scale, l + 1, strongest[l] * scale);
}

// `options` are resolved, and `data` has been divided by `scale`.
std::unique_ptr<Learner> make_learner(const LearnOptions& options, const Source& data, double scale,
                                      const Dictionaries& given) {
  const Shape shape = options.shape();
  Dictionaries start = prepare_start(given, options);
  if (start.empty()) check_sample_count(data.size(), options);
  if (options.method == Method::kAltMinForward) return forward_pipeline(shape, start, options.altmin, options.seed);
  if (options.method == Method::kAltMinBackward) return backward_pipeline(shape, start, options.altmin, options.seed);

  if (start.empty()) start = start_from_samples(shape, data, options.seed);
  std::vector<double> lambda = options.lambda;
  for (double& value : lambda) value /= scale;
  if (!lambda.empty()) check_lambda(start, data, lambda, scale);
  if (options.method != Method::kAutoencoder) return shallow_learner(options, start.front(), lambda, data);
  for (at::Tensor& layer : start) layer = layer.to(find_device(options.device));
  return autoencoder_learner(shape, start, options.autoencoder, lambda, options.batch_size);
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
  const Source samples = rescaled(found.nonzero, found.scale, resolved.scalar_type());
  const std::unique_ptr<Learner> learner = make_learner(resolved, samples, found.scale, start);
  const Summary summary = fit(*learner, samples, resolved.limits, resolved.seed, watch, clock);
  Model model = finish(*learner, resolved, found.scale);
  hold_to_budget(model, found.nonzero);
  return {model, summary};
}

StreamLearner::StreamLearner(LearnOptions options, Dictionaries start)
    : options_(std::move(options)), start_(std::move(start)) {
  require(traits_of(options_.method).batches, "method {} needs all the data at once: use learn()",
          name_of(options_.method));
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
  return finish(*learner_, options_, scale_);
}

}  // namespace ds2p
