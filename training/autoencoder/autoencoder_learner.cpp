#include <ds2p/training/autoencoder/autoencoder_learner.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include <torch/optim/adam.h>

#include <ds2p/algorithms/alternation/idle_atoms.h>
#include <ds2p/algorithms/alternation/shear.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/models/autoencoder.h>
#include <ds2p/models/unroll.h>
#include <ds2p/training/autoencoder/schedule.h>
#include <ds2p/training/autoencoder/unroll_schedule.h>

namespace ds2p {
namespace {

using torch::optim::AdamOptions;

// The spectral norms change slowly, and cost as much as a short unroll.
constexpr int64_t kStepsBetweenNorms = 16;
// The furthest that one step turns an atom, in radians.
constexpr double kLargestTurn = 0.2;
constexpr double kGainRate = 0.01;
// A residual this many times the signal means that the unroll is unstable.
constexpr double kBlownUp = 1e3;
// So many times the residual that four samples in five stay below.
constexpr double kOutlier = 3;

SparseAutoencoder make_module(const Shape& shape, const Dictionaries& start, const AutoencoderOptions& options) {
  DecoderOptions decoder{.features = start.back().size(1),
                         .atoms = shape.atoms,
                         .nonnegative_inner = shape.nonnegative == Nonnegative::kAll};
  if (options.project_inner) decoder.inner_sparsity.assign(shape.sparsity.begin() + 1, shape.sparsity.end());
  SparseAutoencoder module(SparseAutoencoderOptions{.decoder = decoder, .learn_lambda = options.learn_lambda});
  module->to(start.front().device());
  module->decoder->assign(start);
  module->decoder->project();
  return module;
}

// By default a dictionary's gradient is scaled into an estimate of each atom's error, and Adam's ε equals its rate.
// Large errors then get Adam's bounded step, and small ones a Newton step, so every atom converges at its own pace
// with no decay of the rate. A given rate means plain Adam.
torch::optim::Adam make_adam(const SparseAutoencoder& module, const Shape& shape, const AutoencoderOptions& options) {
  std::vector<torch::optim::OptimizerParamGroup> groups;
  for (const at::Tensor& parameter : module->parameters()) {
    AdamOptions settings(options.learning_rate.value_or(kGainRate));
    if (const auto l = std::ssize(groups); l < shape.depth() && !options.learning_rate) {
      const double rate =
          kLargestTurn /
          std::sqrt(options.project_inner && shape.atom_sparsity(l) > 0 ? shape.atom_sparsity(l) : parameter.size(1));
      settings.lr(rate).eps(rate).betas({0.5, 0.9});
    }
    groups.emplace_back(std::vector{parameter}, std::make_unique<AdamOptions>(settings));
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
                     const std::vector<double>& lambda, int64_t batch_size)
      : shape_(shape),
        options_(options),
        fixed_lambda_(lambda),
        batch_size_(batch_size),
        module_(make_module(shape, start, options)),
        adam_(make_adam(module_, shape, options)),
        schedule_(options, shape, start.back().size(1), start.front().scalar_type(),
                  lambda.empty() ? std::nullopt : std::optional(lambda.front())),
        debiasing_(shape, schedule_.window()),
        energies_(start.size()) {
    for (const auto& group : adam_.param_groups()) first_rates_.push_back(group.options().get_lr());
    for (const int64_t atoms : shape.atoms) idle_.emplace_back(atoms);
    plan_encoder();
  }

  Source begin_stage(const Source& data) override {
    for (IdleAtoms& idle : idle_) idle.set_population(data.size());
    return data;
  }

  [[nodiscard]] std::optional<int64_t> batch_size() const override { return batch_size_; }

  Step step(const Source& batch) override {
    const torch::AutoGradMode with_gradients(true);
    const Division& division = batch.division();
    const at::Tensor signals = batch.own().all().to(dictionaries().front().device());
    std::vector<at::Tensor> layers =
        module_->decoder->layers(debiases_ ? debiased_codes(signals, division) : module_->encode(signals));
    const at::Tensor residuals = signals - layers.back();
    const at::Tensor squares = residuals.square().sum(1);
    const at::Tensor all_squares = division.whole(squares.detach());
    if (!(all_squares.sum().item<double>() <=
          kBlownUp * kBlownUp * division.gather(signals.square().sum(1)).sum().item<double>())) {
      throw Divergence("the encoder blew up, so its step is too long: lower autoencoder.step_sizes, or leave them out");
    }
    const at::Tensor clipped = debiases_ ? debiasing_.clip(all_squares) : clip(all_squares);
    const at::Tensor weights = (division.own(clipped) / squares.detach()).sqrt().nan_to_num(1);
    adam_.zero_grad();
    (((weights * squares).sum() / 2 + penalty(layers)) / batch.size()).backward();

    const torch::NoGradGuard no_grad;
    const SparseCodes codes = division.whole(SparseCodes::from_dense(layers.front()));
    if (division.team()) layers = pool(division, codes);
    const Usage usage = Usage::of(codes, clipped.sum().item<double>(), shape_.sparsity.front());
    Step report{{{"residual", usage.residual()},
                 {"nonzeros", usage.nonzeros / usage.samples},
                 {"lambda", module_->encoder->lambda()[0].item<double>()},
                 {"unroll", unroll().iterations},
                 {"rate", schedule_.rate()}}};
    descend(layers);
    reseed(layers, division.whole(residuals));
    if (options_.schedule == Schedule::kAdaptive) mend_shears(codes);
    module_->decoder->project();
    follow(usage);
    ++steps_;
    plan_encoder();
    report.converged = schedule_.converged();
    report.progress = schedule_.progress();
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
    state("schedule", schedule_);
    state("debiasing", debiasing_);
    state("debiases", debiases_);
    state("energies", energies_);
    state("idle", idle_);
    state("window_codes", window_codes_);
    state("window_samples", window_samples_);
    state("steps", steps_);
  }

 private:
  [[nodiscard]] const Dictionaries& dictionaries() const { return module_->decoder->dictionaries; }
  [[nodiscard]] const UnrollOptions& unroll() const { return module_->encoder->options.unroll; }

  [[nodiscard]] at::Tensor debiased_codes(const at::Tensor& signals, const Division& division) {
    const torch::NoGradGuard no_grad;
    return debiasing_.refit(product(dictionaries()), signals, module_->encode(signals), division);
  }

  // A gradient or a loss that the user chose is kept to the end.
  void follow(const Usage& usage) {
    if (debiases_) {
      schedule_.observe(usage, debiasing_);
      debiases_ = !debiasing_.lost();
      return;
    }
    schedule_.observe(usage);
    debiases_ = schedule_.ready_to_debias() && options_.gradient == Gradient::kTruncated && !options_.gradient_steps &&
                !options_.penalty && !options_.learn_lambda;
  }

  // Adds up the team's gradients, and returns the layers of the whole batch.
  [[nodiscard]] std::vector<at::Tensor> pool(const Division& division, const SparseCodes& codes) {
    for (const at::Tensor& parameter : module_->parameters()) {
      if (!parameter.grad().defined()) parameter.mutable_grad() = at::zeros_like(parameter);
      division.sum(parameter.grad());
    }
    return module_->decoder->layers(codes.to_dense().to(dictionaries().front().device()));
  }

  // A few samples are too hard for the unroll to finish. Unless their squared residuals are clipped, as in Huber's
  // loss, they set λ and drown the gradient.
  [[nodiscard]] at::Tensor clip(const at::Tensor& squares) const {
    if (options_.schedule != Schedule::kAdaptive) return squares;
    return squares.clamp_max(kOutlier * kOutlier * std::get<0>(squares.kthvalue(ceil_div(4 * squares.size(0), 5))));
  }

  // Σ λ_ℓ‖h_ℓ‖₁, if it is part of the loss.
  [[nodiscard]] at::Tensor penalty(const std::vector<at::Tensor>& layers) const {
    at::Tensor total = layers.front().new_zeros({});
    for (int64_t l = 0; options_.penalty && l < shape_.depth(); ++l) {
      total = total + module_->encoder->lambda()[l].item<double>() * layers[l].abs().sum();
    }
    return total;
  }

  void descend(const std::vector<at::Tensor>& layers) {
    for (const at::Tensor& parameter : module_->parameters()) {
      if (parameter.grad().defined() && !std::isfinite(parameter.grad().sum().item<double>())) {
        throw Divergence("the gradient is NaN or infinite: lower autoencoder.momentum or autoencoder.step_sizes");
      }
    }
    module_->decoder->project_gradients();
    for (int64_t l = 0; !options_.learning_rate && l < shape_.depth(); ++l)
      dictionaries()[l].grad().div_(curvatures(l, layers[l]));
    for (size_t i = 0; i < first_rates_.size(); ++i)
      adam_.param_groups()[i].options().set_lr(first_rates_[i] * schedule_.rate());
    adam_.step();
  }

  // The loss's curvature along each atom is the mean square of its coefficient: [atoms, 1]. Two typical uses are added,
  // so that a rare atom does not jump to fit one sample.
  [[nodiscard]] at::Tensor curvatures(int64_t layer, const at::Tensor& codes) {
    const at::Tensor energy = codes.square().mean(0).unsqueeze(1);
    at::Tensor& running = energies_[layer];
    running = running.defined() ? running.to(energy.device()).lerp(energy, 0.1) : energy;
    const double one_use =
        running.sum().item<double>() / static_cast<double>(shape_.hidden_sparsity(layer) * codes.size(0));
    return running + std::max<double>(2 * one_use, std::numeric_limits<float>::min());
  }

  // Each idle atom becomes what the model leaves of one of the worst-explained samples, as its layer sees that.
  void reseed(const std::vector<at::Tensor>& layers, const at::Tensor& residuals) {
    const at::Tensor sizes = residuals.norm(2, 1);
    const auto unexplained = (sizes > IdleAtoms::kUnexplained).sum().item<int64_t>();
    for (int64_t l = 0; l < shape_.depth(); ++l) {
      // An upper atom is in use as long as an atom below mixes it, however rare that one is.
      const at::Tensor& users = l == 0 ? layers.front() : dictionaries()[l - 1];
      const at::Tensor idle =
          idle_[l].observe(users.sign().abs_().sum(0).to(at::kCPU, at::kLong), residuals.size(0), unexplained);
      if (idle.numel() == 0) continue;
      at::Tensor atoms = residuals.index_select(0, std::get<1>(sizes.topk(idle.numel())));
      for (int64_t above = shape_.depth() - 1; above > l; --above) atoms = atoms.mm(dictionaries()[above].t());
      dictionaries()[l].index_copy_(0, idle.to(atoms.device()), atoms);
    }
  }

  // The reconstruction loss is blind to an error that other atoms make up for. A window's codes show it.
  void mend_shears(const SparseCodes& codes) {
    window_codes_.push_back(codes);
    window_samples_ += static_cast<double>(codes.rows());
    if (window_samples_ < schedule_.window()) return;
    const at::Tensor& atoms = dictionaries().front();
    atoms.copy_(unshear(atoms.cpu(), SparseCodes::concatenate(window_codes_)));
    window_codes_.clear();
    window_samples_ = 0;
  }

  void plan_encoder() {
    std::vector<double> lambda = fixed_lambda_;
    if (lambda.empty()) {
      lambda.assign(shape_.depth(), schedule_.lambda() * schedule_.upper_share());
      lambda.front() = schedule_.lambda();
    }
    const bool stale = steps_ < kStepsBetweenNorms || steps_ % kStepsBetweenNorms == 0;
    const std::vector<double> steps = stale ? step_sizes(dictionaries(), options_.step_sizes) : unroll().step_sizes;
    module_->encoder->options.unroll = plan_unroll(options_, shape_, steps, lambda, !fixed_lambda_.empty());
  }

  Shape shape_;
  AutoencoderOptions options_;
  std::vector<double> fixed_lambda_;
  int64_t batch_size_;
  SparseAutoencoder module_;
  torch::optim::Adam adam_;
  std::vector<double> first_rates_;
  TrainingSchedule schedule_;
  Debiasing debiasing_;
  bool debiases_ = false;
  std::vector<at::Tensor> energies_;
  std::vector<IdleAtoms> idle_;
  std::vector<SparseCodes> window_codes_;
  double window_samples_ = 0;
  int64_t steps_ = 0;
};

}  // namespace

std::unique_ptr<Learner> autoencoder_learner(const Shape& shape, const Dictionaries& start,
                                             const AutoencoderOptions& options, const std::vector<double>& lambda,
                                             std::optional<int64_t> batch_size) {
  return std::make_unique<AutoencoderLearner>(shape, start, options, lambda, batch_size.value_or(kAutoencoderBatch));
}

}  // namespace ds2p
