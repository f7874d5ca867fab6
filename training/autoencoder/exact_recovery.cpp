#include <ds2p/training/autoencoder/exact_recovery.h>

#include <cmath>
#include <limits>

#include <ds2p/algorithms/alternation/idle_atoms.h>
#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/algorithms/updates/shear.h>
#include <ds2p/kernels/unroll.h>
#include <ds2p/training/autoencoder/schedule.h>
#include <ds2p/training/autoencoder/unroll_schedule.h>

namespace ds2p::internal {
namespace {

// The spectral norms change slowly, and cost as much as a short unroll.
constexpr int64_t kStepsBetweenNorms = 16;
// The furthest that one step turns an atom, in radians.
constexpr double kLargestTurn = 0.2;
constexpr double kGainRate = 0.01;
// A few samples are too hard for the unroll to finish. Unclipped, they would set λ and drown the gradient.
constexpr OutlierRule kUnfinished{.far = 3, .share = 0.8};

class ExactRecovery final : public TrainingPolicy {
 public:
  ExactRecovery(const Shape& shape, const Dictionaries& start, const AutoencoderOptions& options,
                const std::vector<double>& lambda)
      : shape_(shape),
        features_(start.back().size(1)),
        options_(options),
        fixed_lambda_(lambda),
        schedule_(options, shape, features_, start.front().scalar_type(),
                  lambda.empty() ? std::nullopt : std::optional(lambda.front())),
        debiasing_(shape, schedule_.window()),
        energies_(start.size()) {
    for (const int64_t atoms : shape.atoms) idle_.emplace_back(atoms);
  }

  void set_population(int64_t samples) override {
    for (IdleAtoms& idle : idle_) idle.set_population(samples);
  }

  // By default a dictionary's gradient is scaled into an estimate of each atom's error, and Adam's ε equals its rate.
  // Large errors then get Adam's bounded step, and small ones a Newton step, so every atom converges at its own pace
  // with no decay of the rate. A given rate means plain Adam.
  [[nodiscard]] torch::optim::AdamOptions adam(std::optional<int64_t> layer) const override {
    if (options_.learning_rate || !layer) return {options_.learning_rate.value_or(kGainRate)};
    int64_t entries = features_;
    if (*layer + 1 < shape_.depth())
      entries = options_.project_inner ? shape_.atom_sparsity(*layer) : shape_.atoms[*layer + 1];
    const double rate = kLargestTurn / std::sqrt(entries);
    return torch::optim::AdamOptions(rate).eps(rate).betas({0.5, 0.9});
  }

  void plan(SparseAutoencoderImpl& module, int64_t steps) const override {
    std::vector<double> lambda = fixed_lambda_;
    if (lambda.empty()) {
      lambda.assign(shape_.depth(), schedule_.lambda() * schedule_.upper_share());
      lambda.front() = schedule_.lambda();
    }
    UnrollOptions& unroll = module.encoder->options.unroll;
    const bool stale = steps < kStepsBetweenNorms || steps % kStepsBetweenNorms == 0;
    unroll = plan_unroll(options_, shape_,
                         stale ? step_sizes(module.decoder->dictionaries, options_.step_sizes) : unroll.step_sizes,
                         lambda, !fixed_lambda_.empty());
  }

  Codes encode(const SparseAutoencoderImpl& module, const at::Tensor& input, const Division& division) override {
    if (!debiases_) return {module.encode(input)};
    const torch::NoGradGuard no_grad;
    const SparseCodes codes = debiasing_.refit(product(module.decoder->dictionaries).cpu(), input.cpu(),
                                               SparseCodes::from_dense(module.encode(input)), division);
    return {codes.to_dense().to(input.device()), codes};
  }

  at::Tensor counted(const at::Tensor& norms) override {
    if (debiases_) return debiasing_.clip(norms);
    return options_.schedule == Schedule::kAdaptive ? kUnfinished.clipped(norms) : norms;
  }

  double before_update(const Dictionaries& dictionaries, const Pass& pass) override {
    for (int64_t l = 0; !options_.learning_rate && l < shape_.depth(); ++l)
      dictionaries[l].grad().div_(curvatures(l, pass.layers[l]));
    return schedule_.rate();
  }

  void after_update(const Dictionaries& dictionaries, const Pass& pass, Step& report) override {
    reseed(dictionaries, pass);
    if (options_.schedule == Schedule::kAdaptive) mend_shears(dictionaries.front(), pass.codes);
    const Usage usage = Usage::of(pass.codes, pass.counted.square().sum().item<double>(), shape_.sparsity.front());
    follow(usage);
    report.measures["nonzeros"] = usage.nonzeros / usage.samples;
    report.converged = schedule_.converged();
    report.progress = schedule_.progress();
  }

  void exchange(State& state) override {
    state("schedule", schedule_);
    state("debiasing", debiasing_);
    state("debiases", debiases_);
    state("energies", energies_);
    state("idle", idle_);
    state("window_codes", window_codes_);
    state("window_samples", window_samples_);
  }

 private:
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

  // The loss's curvature along each atom is the mean square of its coefficient: [atoms, 1]. Two typical uses are added,
  // so that a rare atom does not jump to fit one sample.
  [[nodiscard]] at::Tensor curvatures(int64_t layer, const at::Tensor& codes) {
    const at::Tensor energy = codes.square().mean(0).unsqueeze(1);
    at::Tensor& running = energies_[layer];
    running = running.defined() ? running.to(energy.device()).lerp(energy, 0.1) : energy;
    const at::Tensor one_use = running.sum() / (shape_.hidden_sparsity(layer) * codes.size(0));
    return running + (2 * one_use).clamp_min(std::numeric_limits<float>::min());
  }

  void reseed(const Dictionaries& dictionaries, const Pass& pass) {
    for (int64_t l = 0; l < shape_.depth(); ++l) {
      const auto as_the_layer_sees = [&](const at::Tensor& rows) {
        at::Tensor left = pass.division.whole(pass.residuals).index_select(0, rows.to(pass.residuals.device()));
        for (int64_t above = shape_.depth() - 1; above > l; --above) left = Layer{dictionaries[above]}.adjoint(left);
        return left;
      };
      // An upper atom is in use as long as an atom below mixes it, however rare that one is.
      const at::Tensor uses = l == 0 ? pass.codes.indices.bincount({}, pass.codes.atoms)
                                     : dictionaries[l - 1].sign().abs_().sum(0).to(at::kCPU, at::kLong);
      idle_[l].reseed(dictionaries[l], uses, pass.norms, as_the_layer_sees);
    }
  }

  // The reconstruction loss is blind to an error that other atoms make up for. A window's codes show it.
  void mend_shears(const at::Tensor& atoms, const SparseCodes& codes) {
    window_codes_.push_back(codes);
    window_samples_ += static_cast<double>(codes.rows());
    if (window_samples_ < schedule_.window()) return;
    atoms.copy_(unshear(atoms.cpu(), SparseCodes::concatenate(window_codes_)));
    window_codes_.clear();
    window_samples_ = 0;
  }

  Shape shape_;
  int64_t features_;
  AutoencoderOptions options_;
  std::vector<double> fixed_lambda_;
  TrainingSchedule schedule_;
  Debiasing debiasing_;
  bool debiases_ = false;
  std::vector<at::Tensor> energies_;
  std::vector<IdleAtoms> idle_;
  std::vector<SparseCodes> window_codes_;
  double window_samples_ = 0;
};

}  // namespace

std::unique_ptr<TrainingPolicy> exact_recovery(const Shape& shape, const Dictionaries& start,
                                               const AutoencoderOptions& options, const std::vector<double>& lambda) {
  return std::make_unique<ExactRecovery>(shape, start, options, lambda);
}

}  // namespace ds2p::internal
