#include <ds2p/training/autoencoder/autoencoder_learner.h>

#include <cmath>
#include <utility>

#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/core/storage/state.h>
#include <ds2p/training/autoencoder/exact_recovery.h>

namespace ds2p::internal {
namespace {

// A residual this many times the signal means that the unroll is unstable.
constexpr double kBlownUp = 1e3;

SparseAutoencoder make_module(const Shape& shape, const Dictionaries& start, const AutoencoderOptions& options) {
  DecoderOptions decoder = DecoderOptions::of(shape, start.back().size(1));
  if (!options.project_inner) decoder.inner_sparsity.clear();
  SparseAutoencoder module(SparseAutoencoderOptions{.decoder = decoder, .learn_lambda = options.learn_lambda});
  module->to(start.front().device());
  module->decoder->assign(start);
  module->decoder->project();
  return module;
}

torch::optim::Adam make_adam(const SparseAutoencoder& module, const TrainingPolicy& policy) {
  std::vector<torch::optim::OptimizerParamGroup> groups;
  for (const at::Tensor& parameter : module->parameters()) {
    const int64_t index = std::ssize(groups);
    const auto layer = index < std::ssize(module->decoder->dictionaries) ? std::optional(index) : std::nullopt;
    groups.emplace_back(std::vector{parameter}, std::make_unique<torch::optim::AdamOptions>(policy.adam(layer)));
  }
  return torch::optim::Adam(groups);
}

// A parameter with Adam's moments of it. LibTorch's own archives key those by address.
struct Trained {
  at::Tensor parameter;
  torch::optim::Adam* adam;

  void exchange(State& state) const {
    using Moments = torch::optim::AdamParamState;
    const auto known = adam->state().find(parameter.unsafeGetTensorImpl());
    Moments moments = known == adam->state().end() ? Moments() : dynamic_cast<Moments&>(*known->second);
    at::Tensor value = parameter;
    state("value", value);
    state("steps", moments.step());
    state("mean", moments.exp_avg());
    state("square", moments.exp_avg_sq());
    if (!state.restoring()) return;
    parameter.detach().copy_(value);
    if (moments.step() == 0) return;
    for (at::Tensor* moment : {&moments.exp_avg(), &moments.exp_avg_sq()})
      *moment = at::empty_like(parameter).copy_(*moment);
    adam->state()[parameter.unsafeGetTensorImpl()] = std::make_unique<Moments>(moments);
  }
};

class AutoencoderLearner final : public Learner {
 public:
  AutoencoderLearner(const Shape& shape, const Dictionaries& start, const AutoencoderOptions& options,
                     int64_t batch_size, Objective objective, std::unique_ptr<TrainingPolicy> policy)
      : shape_(shape),
        options_(options),
        batch_size_(batch_size),
        objective_(std::move(objective)),
        policy_(std::move(policy)),
        module_(make_module(shape, start, options)),
        adam_(make_adam(module_, *policy_)) {
    for (const auto& group : adam_.param_groups()) first_rates_.push_back(group.options().get_lr());
    policy_->plan(*module_, steps_);
  }

  Source begin_stage(const Source& data) override {
    policy_->set_population(data.size());
    return data;
  }

  [[nodiscard]] std::optional<int64_t> batch_size() const override { return batch_size_; }

  Step step(const Source& samples) override {
    const Pass pass = differentiate(samples);
    const torch::NoGradGuard no_grad;
    Step report{{{"residual", pass.counted.square().mean().sqrt().item<double>()},
                 {"nonzeros", pass.codes.mean_nonzeros()},
                 {"lambda", module_->encoder->lambda()[0].item<double>()},
                 {"unroll", unroll().iterations}}};
    module_->decoder->project_gradients();
    const double rate = report.measures["rate"] = policy_->before_update(dictionaries(), pass);
    for (size_t i = 0; i < first_rates_.size(); ++i) adam_.param_groups()[i].options().set_lr(first_rates_[i] * rate);
    adam_.step();
    policy_->after_update(dictionaries(), pass, report);
    module_->decoder->project();
    policy_->plan(*module_, ++steps_);
    return report;
  }

  [[nodiscard]] Model model() const override {
    const torch::NoGradGuard no_grad;
    Model model;
    for (int64_t l = 0; l < shape_.depth(); ++l)
      model.dictionaries.push_back(shape_.project(dictionaries()[l].cpu(), l));
    UnrollOptions encoder = unroll();
    const at::Tensor lambda = module_->encoder->lambda().cpu();
    encoder.lambda_start *= lambda[0].item<double>() / encoder.lambda.front();
    encoder.lambda.assign(lambda.const_data_ptr<double>(), lambda.const_data_ptr<double>() + shape_.depth());
    encoder.step_sizes = options_.step_sizes;
    encoder.gradient_steps.reset();
    encoder.backend = Backend::kAuto;
    model.encoder = {.coder = Coder::kUnrolled, .unrolled = encoder};
    return model;
  }

  void exchange(State& state) override {
    for (const auto& named : module_->named_parameters()) {
      Trained trained{named.value(), &adam_};
      state(named.key(), trained);
    }
    state("unroll", module_->encoder->options.unroll);
    state("steps", steps_);
    policy_->exchange(state);
  }

 private:
  [[nodiscard]] const Dictionaries& dictionaries() const { return module_->decoder->dictionaries; }
  [[nodiscard]] const UnrollOptions& unroll() const { return module_->encoder->options.unroll; }

  // Leaves the whole batch's gradient in the parameters.
  Pass differentiate(const Source& samples) {
    const torch::AutoGradMode with_gradients(true);
    const Division& division = samples.division();
    const Batch batch = objective_(samples.own().all().to(dictionaries().front().device()));
    const TrainingPolicy::Codes codes = policy_->encode(*module_, batch.input, division);
    std::vector<at::Tensor> layers = module_->decoder->layers(codes.dense);
    const at::Tensor residuals = batch.residuals(layers.back());
    const at::Tensor squares = residuals.square().sum(1);

    // Both come in one copy, so that a device is waited for once.
    const at::Tensor sizes =
        division.whole(at::stack({squares.detach(), batch.input.square().sum(1)}, 1).to(at::kCPU, at::kDouble));
    const at::Tensor totals = sizes.sum(0);
    if (!(totals[0].item<double>() <= kBlownUp * kBlownUp * totals[1].item<double>()))
      throw Divergence("the encoder blew up, so its step is too long: lower autoencoder.step_sizes, or leave them out");
    const at::Tensor norms = sizes.select(1, 0).sqrt();
    const at::Tensor counted = policy_->counted(norms);
    // With these weights, the gradient is that of Huber's loss.
    const at::Tensor weights = division.own(outlier_factors(counted, norms)).to(squares.options());
    adam_.zero_grad();
    (((weights * squares).sum() / 2 + penalty(layers)) / samples.size()).backward();

    const torch::NoGradGuard no_grad;
    pool_gradients(division);
    const SparseCodes all = division.whole(codes.sparse ? *codes.sparse : SparseCodes::from_dense(codes.dense));
    if (division.team()) layers = module_->decoder->layers(all.to_dense().to(residuals.device()));
    return {division, all, layers, residuals.detach(), norms, counted};
  }

  // Σ λ_ℓ‖h_ℓ‖₁, if it is part of the loss.
  [[nodiscard]] at::Tensor penalty(const std::vector<at::Tensor>& layers) const {
    at::Tensor total = layers.front().new_zeros({});
    for (int64_t l = 0; options_.penalty && l < shape_.depth(); ++l)
      total = total + module_->encoder->lambda()[l].detach().to(total.options()) * layers[l].abs().sum();
    return total;
  }

  void pool_gradients(const Division& division) {
    std::vector<at::Tensor> sums;
    for (const at::Tensor& parameter : module_->parameters()) {
      if (division.team() && !parameter.grad().defined()) parameter.mutable_grad() = at::zeros_like(parameter);
      if (!parameter.grad().defined()) continue;
      division.sum(parameter.grad());
      sums.push_back(parameter.grad().sum());
    }
    if (!std::isfinite(at::stack(sums).sum().item<double>()))
      throw Divergence("the gradient is NaN or infinite: lower autoencoder.momentum or autoencoder.step_sizes");
  }

  Shape shape_;
  AutoencoderOptions options_;
  int64_t batch_size_;
  Objective objective_;
  std::unique_ptr<TrainingPolicy> policy_;
  SparseAutoencoder module_;
  torch::optim::Adam adam_;
  std::vector<double> first_rates_;
  int64_t steps_ = 0;
};

}  // namespace

std::unique_ptr<Learner> autoencoder_learner(const Shape& shape, const Dictionaries& start,
                                             const AutoencoderOptions& options, int64_t batch_size, Objective objective,
                                             std::unique_ptr<TrainingPolicy> policy) {
  return std::make_unique<AutoencoderLearner>(shape, start, options, batch_size, std::move(objective),
                                              std::move(policy));
}

std::unique_ptr<Learner> autoencoder_learner(const Shape& shape, const Dictionaries& start,
                                             const AutoencoderOptions& options, const std::vector<double>& lambda,
                                             std::optional<int64_t> batch_size) {
  return autoencoder_learner(shape, start, options, batch_size.value_or(kAutoencoderBatch), reconstruction,
                             exact_recovery(shape, start, options, lambda));
}

}  // namespace ds2p::internal
