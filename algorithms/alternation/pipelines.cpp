#include <ds2p/algorithms/alternation/pipelines.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/algorithms/starts/starts.h>
#include <ds2p/algorithms/updates/factored_update.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/storage/state.h>
#include <ds2p/data/rows/survey.h>

namespace ds2p::internal {
namespace {

// What the two directions share: a single-layer learner at a time, with the samples that it learns from.
class Pipeline : public Learner {
 public:
  Pipeline(Shape shape, Dictionaries start, PipelineOptions options)
      : shape_(std::move(shape)), start_(std::move(start)), options_(std::move(options)) {
    for (size_t l = 0; l < start_.size(); ++l) start_[l] = shape_.project(start_[l], l);
  }

  [[nodiscard]] int64_t stages() const final { return options_.stages; }
  [[nodiscard]] std::optional<int64_t> batch_size() const final {
    return learner_ ? learner_->batch_size() : std::nullopt;
  }
  Step step(const Source& batch) final {
    codes_ = {};
    return learner_->step(batch);
  }
  void exchange(State& state) final {
    if (state.restoring()) codes_ = {};
    learner_->exchange(state);
  }

 protected:
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Dictionaries& start() const { return start_; }
  [[nodiscard]] int64_t stages_begun() const { return stages_begun_; }
  [[nodiscard]] const at::Tensor& dictionary() const { return learner_->dictionary(); }
  [[nodiscard]] EncoderOptions encoder() const { return learner_->encoder(); }

  [[nodiscard]] Model stage_model() const { return learner_->model(); }

  [[nodiscard]] const Division& division() const { return samples_.division(); }
  [[nodiscard]] at::Tensor trusted_atoms() const { return learner_->trusted_atoms(); }

  // The stage learns from `trusted`, and codes all of `samples`. Its start may be undefined.
  Source begin(const Source& samples, const Source& trusted, int64_t layer, Stage stage) {
    codes_ = {};
    samples_ = samples;
    if (!stage.start.defined())
      stage.start = sample_atoms(trusted, shape_.atoms[layer], Random(options_.seed, "start", layer));
    stage_ = stage;
    learner_ = options_.make(stage);
    ++stages_begun_;
    return learner_->begin_stage(trusted);
  }

  // Samples too many for one step are also too many to keep the codes of.
  void keep_one_batch() {
    if (const auto rows = batch_size()) samples_ = samples_.sample(*rows, Random(options_.seed, "kept samples"));
    codes_ = {};
  }

  // The stage's samples, coded for the dictionary as it is now.
  [[nodiscard]] SparseCodes codes() const {
    if (!codes_.offsets.defined()) codes_ = fresh_codes();
    return codes_;
  }

 private:
  [[nodiscard]] SparseCodes fresh_codes() const {
    const std::optional<SparseCodes> last = learner_->last_codes();
    if (last && !stage_.factors_atoms) return refit_all(dictionary(), samples_, *last, stage_.budget.nonnegative).codes;
    // These codes may become atoms, so none may be too long or needlessly empty.
    CodeBudget budget = stage_.budget;
    if (budget.sparsity == 0) budget.sparsity = learner_->model().shape().sparsity.front();
    const double rounding = rounding_level(dictionary().scalar_type());
    const Coding fresh = fit_to_budget(dictionary(), samples_, budget, kRoundings * rounding).coding;
    if (!last) return fresh.codes;
    const Coding kept = refit_all(dictionary(), samples_, last->keep_largest(budget.sparsity), budget.nonnegative);
    return kept.improve(at::arange(samples_.size()), fresh, rounding).codes;
  }

  static constexpr double kRoundings = 50;

  Shape shape_;
  Dictionaries start_;
  PipelineOptions options_;
  int64_t stages_begun_ = 0;
  Source samples_ = at::empty({0, 0});
  Stage stage_;
  std::unique_ptr<LayerLearner> learner_;
  mutable SparseCodes codes_;  // Kept until the next step.
};

class ForwardPipeline final : public Pipeline {
 public:
  using Pipeline::Pipeline;

  Source begin_stage(const Source& previous) override {
    const int64_t layer = stages_begun();
    if (layer == 1) of_product_ = stage_model();
    if (layer > 1) inner_.push_back(atoms_from_codes(codes()));
    const at::Tensor first = start().empty() ? at::Tensor() : product(at::TensorList(start()).slice(layer));
    return begin(layer == 0 ? previous : dictionary(), layer == 0 ? previous : trusted_atoms(), layer,
                 {first,
                  {shape().sparsity[layer], shape().has_nonnegative_codes(layer), /*is_mean=*/layer == 0},
                  {.nonnegative_atoms = shape().has_nonnegative_product(layer)},
                  layer > 0});
  }

  [[nodiscard]] Model model() const override {
    Model model = of_product_ ? *of_product_ : stage_model();
    model.dictionaries = inner_;
    if (stages_begun() > 1) model.dictionaries.push_back(atoms_from_codes(codes()));
    model.dictionaries.push_back(dictionary());
    model.dictionaries = normalised(model.dictionaries);
    for (int64_t l = 1; l <= model.depth(); ++l) model.spans.push_back({l, l < model.depth() ? l : shape().depth()});
    return model;
  }

 private:
  Dictionaries inner_;
  std::optional<Model> of_product_;  // Its encoder and its offset are the whole model's.
};

class BackwardPipeline final : public Pipeline {
 public:
  using Pipeline::Pipeline;

  Source begin_stage(const Source& previous) override {
    const int64_t layer = shape().depth() - 1 - stages_begun();
    const Source samples = stages_begun() == 0 ? previous : finish_stage();
    return begin(
        samples, samples, layer,
        {start().empty() ? at::Tensor() : start()[layer],
         {std::min(shape().hidden_sparsity(layer), samples.features()), shape().has_nonnegative_codes(layer),
          /*is_mean=*/true},
         {.atom_sparsity = shape().atom_sparsity(layer), .nonnegative_atoms = shape().has_nonnegative_atoms(layer)}});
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
    keep_one_batch();
    const Survey next = survey(codes().as_source().divided(division()), "the outer layer's codes");
    scale_ *= next.scale;
    return next.nonzero.map([scale = next.scale](const at::Tensor& rows) { return rows / scale; }).cached();
  }

  Dictionaries outer_;
  EncoderOptions outer_encoder_;
  double scale_ = 1;
};

}  // namespace

std::unique_ptr<Learner> forward_pipeline(const Shape& shape, Dictionaries start, PipelineOptions options) {
  return std::make_unique<ForwardPipeline>(shape, std::move(start), std::move(options));
}

std::unique_ptr<Learner> backward_pipeline(const Shape& shape, Dictionaries start, PipelineOptions options) {
  return std::make_unique<BackwardPipeline>(shape, std::move(start), std::move(options));
}

}  // namespace ds2p::internal
