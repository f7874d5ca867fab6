#include <ds2p/training/recipe/recipe.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/alternation/pipelines.h>
#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/algorithms/search/search.h>
#include <ds2p/algorithms/search/warm_up.h>
#include <ds2p/algorithms/starts/starts.h>
#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/division.h>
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
  const auto make = [data, warm](const Stage& stage) { return warm_up(stage.start, data, stage.budget, warm); };
  return forward_pipeline(options.shape(), std::move(start), {make, 1, options.seed});
}

// Forward, because the product's codes are the sparsest that the data has, and its atoms are far fewer than the
// samples. `warmed_up`, if defined, is the first stage's start.
std::unique_ptr<Learner> deep_search(const LearnOptions& options, Dictionaries start, bool warm,
                                     const at::Tensor& warmed_up) {
  const auto make = [=, seed = options.seed](const Stage& stage) {
    const bool follows = warmed_up.defined() && !stage.factors_atoms;
    return atom_search(follows ? warmed_up : stage.start, {stage.budget, warm, seed, follows});
  };
  return forward_pipeline(known_shape(options), std::move(start), {make, std::ssize(options.atoms), options.seed});
}

// The stages of the warm-up and the search, if any, and then those of the method. Each starts from the one before.
class Recipe final : public Learner {
 public:
  Recipe(LearnOptions options, Source data, double scale, const Dictionaries& given)
      : options_(std::move(options)),
        data_(std::move(data)),
        scale_(scale),
        start_(prepare_start(given, options_)),
        warm_(!given.empty()) {
    const bool searches = options_.search.value_or(false);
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
    const bool warms_up =
        !options_.sparsity.empty() && needs_warm_up(data_, options_.atoms.front(), options_.sparsity.front(), warm_);
    current_ = warms_up ? product_warm_up(options_, data_, start_, warm_) : deep_search(options_, start_, warm_, {});
    search_begins_ = warms_up ? 1 : 0;
    method_begins_ = search_begins_ + std::ssize(options_.atoms);
  }

  [[nodiscard]] int64_t stages() const override { return method_begins_ + stages_of(options_); }

  Source begin_stage(const Source& previous) override {
    const int64_t stage = stages_begun_++;
    if (stage == 0 || (stage != search_begins_ && stage != method_begins_)) return current_->begin_stage(previous);
    const Model found = current_->model();
    if (options_.sparsity.empty()) options_.sparsity = found.sparsity();
    if (stage == method_begins_ && !options_.lambda.empty())
      fault_ = lambda_fault(found.dictionaries, data_, options_.lambda, scale_);
    auto next = stage == search_begins_ ? deep_search(options_, start_, warm_, found.dictionaries.front())
                                        : method_learner(options_, data_, scale_, found.dictionaries);
    Source samples = next->begin_stage(data_);
    current_ = std::move(next);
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
  void exchange(State& state) override { current_->exchange(state); }

  [[nodiscard]] Model model() const override {
    Model model = current_->model();
    if (options_.sparsity.empty() || !model.encoder) return model;
    const int64_t layer = model.span(0).first - 1;
    model.budget = std::min(options_.shape().hidden_sparsity(layer), model.features());
    if (model.encoder->coder == Coder::kOmp || model.encoder->cutoff)
      model.encoder->omp = {.sparsity = *model.budget, .nonnegative = options_.shape().has_nonnegative_codes(layer)};
    return model;
  }

 private:
  LearnOptions options_;
  Source data_;
  double scale_;
  Dictionaries start_;
  bool warm_;
  int64_t search_begins_ = 0;
  int64_t method_begins_ = 0;
  int64_t stages_begun_ = 0;
  std::unique_ptr<Learner> current_;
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
                                      const Dictionaries& given) {
  return std::make_unique<Recipe>(options, data, scale, given);
}

}  // namespace ds2p::internal
