#include <ds2p/training/recipe/recipe.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/alternation/pipelines.h>
#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/algorithms/coding/sparsity_trial.h>
#include <ds2p/algorithms/search/levelled_rows.h>
#include <ds2p/algorithms/search/search.h>
#include <ds2p/algorithms/search/warm_up.h>
#include <ds2p/algorithms/starts/starts.h>
#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/data/preprocessing.h>
#include <ds2p/training/recipe/methods.h>
#include <ds2p/training/recipe/preflight.h>

namespace ds2p::internal {
namespace {

// With a sparsity of 0 wherever it is yet to be estimated.
Shape known_shape(const LearnOptions& options) {
  Shape shape = options.shape();
  shape.sparsity.resize(shape.atoms.size());
  return shape;
}

// What stands in for a budget where λ decides the sparsity.
int64_t lasso_length(const at::Tensor& atoms, const Source& data, double lambda) {
  const Source few = data.sample(Source::kBlockRows, Random(0, "length"));
  return std::max<int64_t>(std::llround(code_all(atoms, few, LassoOptions{lambda}).codes.mean_nonzeros()), 1);
}

// Of the product's atoms.
std::unique_ptr<Learner> product_warm_up(const LearnOptions& options, const Source& data, Dictionaries start,
                                         bool warm) {
  const auto make = [data, warm](const Stage& stage) {
    return warm_up({stage.start, 0, stage.atoms.nonnegative_atoms}, data, stage.budget, warm);
  };
  return forward_pipeline(known_shape(options), std::move(start), {make, 1, options.seed});
}

// Forward, because the product's codes are the sparsest that the data has, and its atoms are far fewer than the
// samples. `warmed_up`, if defined, is the first stage's start.
std::unique_ptr<Learner> deep_search(const LearnOptions& options, Dictionaries start, bool warm,
                                     const at::Tensor& warmed_up, std::optional<bool> offset) {
  const auto make = [=](const Stage& stage) {
    const bool of_data = !stage.factors_atoms;
    const bool follows = warmed_up.defined() && of_data;
    return atom_search(follows ? warmed_up : stage.start, {.budget = stage.budget,
                                                           .warm = warm,
                                                           .seed = options.seed,
                                                           .warmed_up = follows,
                                                           .explain = of_data ? options.explain : std::nullopt,
                                                           .nonnegative_atoms = stage.atoms.nonnegative_atoms,
                                                           .leaves_hierarchy = may_undo_absorption(options),
                                                           .offset = of_data ? offset : false});
  };
  return forward_pipeline(known_shape(options), std::move(start), {make, std::ssize(options.atoms), options.seed});
}

// The stages of the warm-up and the search, if any, and then those of the method. Each starts from the one before.
class Recipe final : public Learner {
 public:
  Recipe(LearnOptions options, Source data, double scale, const Dictionaries& given, const Plan& plan)
      : options_(std::move(options)),
        data_(std::move(data)),
        scale_(scale),
        start_(prepare_start(given, options_)),
        warm_(!given.empty()),
        centre_(plan.centre) {
    const bool searches = options_.search.value_or(false);
    if (warm_ && !centre_.defined()) earlier_.push_back(start_);
    if (is_plain_nmf(options_) && options_.start == Start::kSamples)
      start_ = {extreme_samples(data_, options_.atoms.front(), options_.seed)};
    // A pipeline draws each stage's start from that stage's own samples.
    if (start_.empty() && (options_.start != Start::kSamples || !(searches || is_pipeline(options_.method))))
      start_ = make_start(options_.start.value_or(Start::kSamples), known_shape(options_), data_, options_.seed,
                          options_.grid, data_.division().team() ? std::nullopt : options_.limits.seconds);
    if (!searches) {
      if (options_.sparsity.empty())
        options_.sparsity = {lasso_length(start_.front(), data_, options_.lambda.front() / scale_)};
      current_ = method_learner(options_, data_, scale_, start_);
      return;
    }
    const bool warms_up = plan.warmed_up.value_or(
        needs_warm_up(data_, options_.atoms.front(), known_shape(options_).sparsity.front(), warm_));
    current_ = warms_up ? product_warm_up(options_, data_, start_, warm_) : search({});
    search_begins_ = warms_up ? 1 : 0;
    method_begins_ = search_begins_ + std::ssize(options_.atoms);
  }

  [[nodiscard]] int64_t stages() const override { return method_begins_ + stages_of(options_); }

  // Most of the work is in finding the product's atoms. Factoring them takes far fewer samples.
  [[nodiscard]] double weight_of(int64_t stage) const override {
    constexpr double kFinding = 8;
    constexpr double kRefining = 4;
    if (stage >= method_begins_) return kRefining / static_cast<double>(options_.atoms.size());
    return stage <= search_begins_ ? kFinding : 1;
  }

  Source begin_stage(const Source& previous) override {
    const int64_t stage = stages_begun_++;
    if (stage == 0 || (stage != search_begins_ && stage != method_begins_)) return current_->begin_stage(previous);
    const Model found = current_->model();
    const auto [rest, offset] = stage == method_begins_ ? take_over(found) : std::pair(data_, centre_);
    auto next = stage == search_begins_ ? search(found.dictionaries.front())
                                        : method_learner(options_, rest, scale_, found.dictionaries);
    Source samples = next->begin_stage(rest);
    current_ = std::move(next);
    if (stage == method_begins_) {
      centre_ = offset;
      earlier_.push_back(found.dictionaries);
    }
    return samples;
  }

  [[nodiscard]] bool is_whole() const override {
    return stages_begun_ > 0 && (stages_begun_ == method_begins_ || options_.atoms.size() == 1);
  }

  [[nodiscard]] std::optional<int64_t> batch_size() const override { return current_->batch_size(); }
  Step step(const Source& batch) override {
    if (fault_) throw Divergence(*fault_);
    Step taken = current_->step(batch);
    if (taken.measures.contains("lambda")) taken.measures["lambda"] *= scale_;
    return taken;
  }
  [[nodiscard]] std::vector<Dictionaries> earlier_atoms() const override { return earlier_; }
  void exchange(State& state) override { current_->exchange(state); }

  [[nodiscard]] Model model() const override {
    Model model = current_->model();
    model.preprocessing = subtracting(whole_offset(model));
    if (options_.sparsity.empty() || !model.encoder) return model;
    const int64_t layer = model.span(0).first - 1;
    model.budget = std::min(options_.shape().hidden_sparsity(layer), model.features());
    if ((model.encoder->coder == Coder::kOmp && model.encoder->omp.min_gain == 0) || model.encoder->cutoff)
      model.encoder->omp = {.sparsity = *model.budget, .nonnegative = options_.shape().has_nonnegative_codes(layer)};
    return model;
  }

 private:
  [[nodiscard]] std::unique_ptr<Learner> search(const at::Tensor& warmed_up) const {
    std::optional<bool> offset = centre_.defined();
    if (!*offset && may_find_offset(options_, data_, warm_)) offset.reset();
    return deep_search(options_, start_, warm_, warmed_up, offset);
  }

  // The centre, and what the `model` of a stage adds to it.
  [[nodiscard]] at::Tensor whole_offset(const Model& model) const {
    const at::Tensor& added = preprocessing_of(model).mean;
    if (!added.defined()) return centre_;
    return centre_.defined() ? centre_.add(added, scale_) : scale_ * added;
  }

  // Takes the sparsity from the search. Returns the method's samples, and the offset that they are without. One that
  // was not asked for is dropped if it ends up lost in the residuals, as when only the codes had a mean.
  std::pair<Source, at::Tensor> take_over(const Model& found) {
    if (options_.sparsity.empty()) options_.sparsity = found.sparsity();
    Source rest = shifted(data_, preprocessing_of(found).mean);
    at::Tensor offset = whole_offset(found);
    if (offset.defined() && !options_.offset) {
      const double left = try_sparsity(unit_rows(product(found.dictionaries)), rest,
                                       {options_.sparsity.front(), options_.nonnegative != Nonnegative::kNone})
                              .residual;
      if (offset.norm().item<double>() < scale_ * left / 2) rest = shifted(rest, -std::exchange(offset, {}) / scale_);
    }
    if (!options_.lambda.empty()) fault_ = lambda_fault(found.dictionaries, rest, options_.lambda, scale_);
    return {rest.cached(), offset};
  }

  LearnOptions options_;
  Source data_;
  double scale_;
  Dictionaries start_;
  bool warm_;
  at::Tensor centre_;  // What the samples of the present stage are without, in the data's units.
  int64_t search_begins_ = 0;
  int64_t method_begins_ = 0;
  int64_t stages_begun_ = 0;
  std::unique_ptr<Learner> current_;
  std::vector<Dictionaries> earlier_;
  std::optional<std::string> fault_;  // Why the method cannot go on from the atoms that the search found.
};

}  // namespace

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

Model in_units_of_data(Model model, double scale) {
  model.encoder = model.encoder.value_or(EncoderOptions{}).scaled(scale);
  return model;
}

std::unique_ptr<Learner> make_learner(const LearnOptions& options, const Source& data, double scale,
                                      const Dictionaries& given, const Plan& plan) {
  return std::make_unique<Recipe>(options, data, scale, given, plan);
}

}  // namespace ds2p::internal
