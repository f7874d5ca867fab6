#include <ds2p/algorithms/pipelines.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/alternation.h>
#include <ds2p/algorithms/starts.h>
#include <ds2p/data/survey.h>

namespace ds2p {
namespace {

// What the two directions share: a single-layer learner at a time, with the samples that it learns from.
class Pipeline : public Learner {
 public:
  Pipeline(Shape shape, Dictionaries start, AltMinOptions options, int64_t seed)
      : shape_(std::move(shape)), start_(std::move(start)), options_(std::move(options)), seed_(seed) {
    for (size_t l = 0; l < start_.size(); ++l) start_[l] = shape_.project(start_[l], l);
  }

  [[nodiscard]] int64_t stages() const final {
    return std::min(options_.stages.value_or(shape_.depth()), shape_.depth());
  }
  Step step(const Source& batch) final { return learner_->step(batch); }

 protected:
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Dictionaries& start() const { return start_; }
  [[nodiscard]] int64_t stages_begun() const { return stages_begun_; }
  [[nodiscard]] const at::Tensor& dictionary() const { return learner_->dictionary(); }
  [[nodiscard]] EncoderOptions encoder() const { return learner_->encoder(); }

  // `first` is the stage's start, or undefined.
  Source begin(const Source& samples, int64_t layer, const at::Tensor& first, const CodeBudget& budget,
               const AlternationOptions& atoms) {
    samples_ = samples;
    budget_ = budget;
    learner_ = std::make_unique<Alternation>(
        first.defined() ? first : sample_atoms(samples, shape_.atoms[layer], Random(seed_, "start", layer)),
        altmin_coding(budget, options_), options_.epsilons.empty() ? robust_update() : least_squares_update(), atoms);
    ++stages_begun_;
    return learner_->begin_stage(samples);
  }

  // The stage's samples, coded for the dictionary as it is now.
  [[nodiscard]] SparseCodes codes() const {
    const std::optional<SparseCodes>& last = learner_->last_codes();
    if (last && !budget_.per_code) return refit_all(dictionary(), samples_, *last, budget_.nonnegative).codes;
    // These codes become atoms, so none may be too long or needlessly empty.
    const Coding greedy = code_all(dictionary(), samples_, greedy_options(dictionary(), budget_));
    if (!last) return greedy.codes;
    const Coding kept = refit_all(dictionary(), samples_, last->keep_largest(budget_.sparsity), budget_.nonnegative);
    return kept.improve(at::arange(samples_.size()), greedy, rounding_level(dictionary().scalar_type())).codes;
  }

 private:
  Shape shape_;
  Dictionaries start_;
  AltMinOptions options_;
  int64_t seed_;
  int64_t stages_begun_ = 0;
  Source samples_ = at::empty({0, 0});
  CodeBudget budget_;
  std::unique_ptr<Alternation> learner_;
};

class ForwardPipeline final : public Pipeline {
 public:
  using Pipeline::Pipeline;

  Source begin_stage(const Source& previous) override {
    const int64_t layer = stages_begun();
    if (layer == 1) product_encoder_ = encoder();
    if (layer > 1) inner_.push_back(inner_layer());
    const at::Tensor first = start().empty() ? at::Tensor() : product(at::TensorList(start()).slice(layer));
    return begin(layer == 0 ? previous : dictionary(), layer, first,
                 {shape().sparsity[layer], layer > 0, shape().has_nonnegative_codes(layer)}, {});
  }

  [[nodiscard]] Model model() const override {
    Model model{inner_, product_encoder_.value_or(encoder())};
    if (stages_begun() > 1) model.dictionaries.push_back(inner_layer());
    model.dictionaries.push_back(dictionary());
    model.dictionaries = normalised(model.dictionaries);
    for (int64_t l = 1; l <= model.depth(); ++l) model.spans.push_back({l, l < model.depth() ? l : shape().depth()});
    return model;
  }

 private:
  [[nodiscard]] at::Tensor inner_layer() const {
    const at::Tensor atoms = codes().to_dense();
    // A sample that no atom can code still needs a direction.
    atoms.select(1, 0).masked_fill_(atoms.ne(0).sum(1) == 0, 1);
    return atoms;
  }

  Dictionaries inner_;
  std::optional<EncoderOptions> product_encoder_;
};

class BackwardPipeline final : public Pipeline {
 public:
  using Pipeline::Pipeline;

  Source begin_stage(const Source& previous) override {
    const int64_t layer = shape().depth() - 1 - stages_begun();
    const Source samples = stages_begun() == 0 ? previous : finish_stage();
    return begin(
        samples, layer, start().empty() ? at::Tensor() : start()[layer],
        {std::min(shape().hidden_sparsity(layer), samples.features()), false, shape().has_nonnegative_codes(layer)},
        {.atom_sparsity = shape().atom_sparsity(layer), .nonnegative_atoms = shape().has_nonnegative_codes(layer + 1)});
  }

  [[nodiscard]] Model model() const override {
    Model model{outer_, encoder_of_product()};
    model.dictionaries.insert(model.dictionaries.begin(), dictionary());
    for (int64_t l = shape().depth() - model.depth() + 1; l <= shape().depth(); ++l) model.spans.push_back({l, l});
    return model;
  }

 private:
  // A signal keeps the residuals of all the stages, and what any of them took for noise is noise.
  [[nodiscard]] EncoderOptions encoder_of_product() const {
    EncoderOptions options = encoder().scaled(scale_);
    options.lasso.tolerance = std::hypot(options.lasso.tolerance, outer_encoder_.lasso.tolerance);
    options.lasso.lambda = std::max(options.lasso.lambda, outer_encoder_.lasso.lambda);
    options.cutoff = std::max(options.cutoff, outer_encoder_.cutoff);
    return options;
  }

  // Returns the stage's codes as the next one's samples, at an rms norm of 1.
  Source finish_stage() {
    outer_.insert(outer_.begin(), dictionary());
    outer_encoder_ = encoder_of_product();
    const Survey next = survey(codes().as_source(), "the outer layer's codes");
    scale_ *= next.scale;
    return next.nonzero.map([scale = next.scale](const at::Tensor& rows) { return rows / scale; }).cached();
  }

  Dictionaries outer_;
  EncoderOptions outer_encoder_;
  double scale_ = 1;
};

}  // namespace

std::unique_ptr<Learner> forward_pipeline(const Shape& shape, Dictionaries start, const AltMinOptions& options,
                                          int64_t seed) {
  return std::make_unique<ForwardPipeline>(shape, std::move(start), options, seed);
}

std::unique_ptr<Learner> backward_pipeline(const Shape& shape, Dictionaries start, const AltMinOptions& options,
                                           int64_t seed) {
  return std::make_unique<BackwardPipeline>(shape, std::move(start), options, seed);
}

}  // namespace ds2p
