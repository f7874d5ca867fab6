#include <ds2p/training/autoencoder/schedule.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/rows.h>
#include <ds2p/kernels/ops/tensor_views.h>

namespace ds2p::internal {
namespace {

constexpr double kUsesInWindow = 24;
constexpr double kLeastWindow = 2048;
// A code leans on the atoms that have this share of its largest coefficient.
constexpr double kLeaningShare = 0.25;

// λ aims at this many standard deviations of an atom's correlation with the residual.
constexpr double kNoiseDeviations = 2.5;
constexpr double kStructureShare = 0.8;
// Shrinkage alone leaves a residual of about λ√s. Holding λ√s below this share of the residual lets both keep falling.
constexpr double kShrinkageShare = 0.45;
// Below this many roundings, a step of the encoder moves the codes by less than their last bit.
constexpr double kLeastLambdaRoundings = 40;

// λ falls by at most e^kFall a window. An atom whose error is far above λ turns all its users' codes dense, and those
// hide the error from the gradient. While any atom lags like that, λ only creeps.
constexpr double kFall = 1.6;
constexpr double kCreep = 0.12;
constexpr double kLaggingStreak = 8;
// Some atoms have dense ℓ1 codes however right they are. After this many windows, λ stops waiting for one.
constexpr double kLongestLag = 5;

// The mean non-zeros that are allowed, over the budget: while learning, and while cooling.
constexpr double kLooseBudget = 2;
// No code counts as more than this many budgets, so that a few hard samples do not hold λ up.
constexpr int64_t kMostCounted = 6;
constexpr double kTightBudget = 1.1;

// The residual is judged over periods that grow with the run, so that slow progress still shows above its noise.
constexpr double kPeriodShare = 0.15;
constexpr double kLeastGain = 3e-3;
constexpr int64_t kPatience = 2;

// Cooling averages out the gradient's noise. It takes this many windows, or on noisy data as long as the run so far.
constexpr double kCoolingWindows = 8;
constexpr double kLeastGeometricRate = 0.01;

}  // namespace

Usage Usage::of(const SparseCodes& codes, double squared_residual, int64_t budget) {
  const at::Tensor sizes = codes.values.abs().to(at::kDouble);
  const auto rows = sparse_view<double>({codes.offsets, codes.indices, sizes});
  Usage usage{.samples = static_cast<double>(rows.rows), .squared_residual = squared_residual};
  std::vector<double> dense_uses(codes.atoms);
  std::vector<double> sparse_uses(codes.atoms);
  for (int64_t row = 0; row < rows.rows; ++row) {
    const cpu::Support support = rows.support(row);
    if (support.empty()) continue;
    const std::span values(rows.row_values(row), support.size());
    const double largest = std::ranges::max(values);
    usage.nonzeros += std::min<double>(std::ssize(support), kMostCounted * budget);
    std::vector<double>& uses = std::ssize(support) > budget + budget / 8 ? dense_uses : sparse_uses;
    for (size_t i = 0; i < support.size(); ++i) uses[support[i]] += values[i] > kLeaningShare * largest ? 1 : 0;
  }

  usage.dense_uses = at::tensor(dense_uses).to(codes.values.dtype());
  usage.sparse_uses = at::tensor(sparse_uses).to(codes.values.dtype());
  return usage;
}

Usage& Usage::operator+=(const Usage& other) {
  samples += other.samples;
  squared_residual += other.squared_residual;
  nonzeros += other.nonzeros;
  return *this;
}

double Usage::residual() const { return std::sqrt(squared_residual / samples); }

void Usage::exchange(State& state) {
  state("samples", samples);
  state("squared_residual", squared_residual);
  state("nonzeros", nonzeros);
}

TrainingSchedule::TrainingSchedule(const AutoencoderOptions& options, const Shape& shape, int64_t features,
                                   at::ScalarType dtype, std::optional<double> fixed_lambda)
    : kind_(options.schedule),
      decay_(options.decay),
      projects_(options.project_inner),
      lambda_is_fixed_(fixed_lambda),
      budget_(static_cast<double>(shape.sparsity.front())),
      window_(std::max(kUsesInWindow * shape.atoms.front() / budget_, kLeastWindow)),
      noise_share_(std::min(kNoiseDeviations / std::sqrt(features), kShrinkageShare / std::sqrt(budget_))),
      slowness_(std::exp2(std::max<double>(shape.depth() - 2, 0) / 2)),
      least_lambda_(kLeastLambdaRoundings * rounding_level(dtype) * slowness_),
      lambda_(fixed_lambda.value_or(noise_share_ / 2)),
      plateau_(kLeastGain, kPatience) {}

void TrainingSchedule::exchange(State& state) {
  state("lambda", lambda_);
  state("rate", rate_);
  state("residual", residual_);
  state("crowding", crowding_);
  state("dense_streaks", dense_streaks_);
  state("lagged_windows", lagged_windows_);
  state("laggards", laggards_);
  state("reached_rounding", reached_rounding_);
  state("seen", seen_);
  state("cooling_samples", cooling_samples_);
  state("period", period_);
  state("plateau", plateau_);
  state("converged", converged_);
}

// The upper thresholds help to separate the layers while the residual is large, and bias the atoms once it is small.
double TrainingSchedule::upper_share() const {
  return kind_ == Schedule::kAdaptive && projects_ ? std::min(residual_, 1.0) / 3 : 0.1;
}

void TrainingSchedule::observe(const Usage& batch) {
  const double fresh = seen_ == 0 ? 1 : std::min(12 * batch.samples / window_, 1.0);
  residual_ = std::sqrt(std::lerp(residual_ * residual_, batch.squared_residual / batch.samples, fresh));
  seen_ += batch.samples;
  period_ += batch;
  if (kind_ == Schedule::kAdaptive) {
    if (!lambda_is_fixed_) steer_lambda(batch);
    if (cooling_samples_ > 0 && !converged_) cool(batch);
  }
  if (period_.samples >= std::max(window_, kind_ == Schedule::kGeometric ? 0 : kPeriodShare * seen_)) {
    close_period(std::exchange(period_, {}));
  }
}

bool TrainingSchedule::ready_to_debias() const {
  return kind_ == Schedule::kAdaptive && !lambda_is_fixed_ && lambda_ <= Debiasing::kLambda && laggards_ == 0 &&
         cooling_samples_ == 0;
}

void TrainingSchedule::observe(const Usage& batch, const Debiasing& debiasing) {
  seen_ += batch.samples;
  if (!debiasing.settled() || converged_) return;
  if (cooling_samples_ == 0) {
    reached_rounding_ = debiasing.worst() < least_lambda_ / 4;
    cooling_samples_ = reached_rounding_ ? batch.samples : kCoolingWindows * window_;
  }
  residual_ = batch.residual();
  dense_streaks_.zero_();
  cool(batch);
  // The model's own encoder should be as exact as its atoms.
  if (converged_) lambda_ = std::max(noise_share_ * residual_, least_lambda_);
}

void TrainingSchedule::steer_lambda(const Usage& batch) {
  const double windows = batch.samples / window_;
  const bool tight = cooling_samples_ > 0 && !reached_rounding_;
  const double count = batch.nonzeros / batch.samples;
  const double excess = std::clamp(count / (budget_ * (tight ? kTightBudget : kLooseBudget)), 0.5, 2.0);
  // A residual near the whole signal is unexplained structure more than noise, so λ may go below its level.
  crowding_ = std::max(1 - kStructureShare * std::min(residual_ * residual_, 1.0),
                       crowding_ * std::pow(excess, std::min(6 * windows, 0.5)));

  if (!dense_streaks_.defined()) {
    dense_streaks_ = at::zeros_like(batch.dense_uses);
    lagged_windows_ = at::zeros_like(batch.dense_uses);
  }
  dense_streaks_ = (dense_streaks_ + batch.dense_uses) * (batch.sparse_uses == 0);
  const at::Tensor lagging = dense_streaks_ >= kLaggingStreak;
  laggards_ = (lagging & (lagged_windows_.add_(lagging, windows) < kLongestLag)).sum().item<int64_t>();
  const double lowest = lambda_ * std::exp(-(laggards_ > 0 ? kCreep : kFall / slowness_) * windows);
  lambda_ = std::max({noise_share_ * residual_ * crowding_, lowest, least_lambda_});
  reached_rounding_ = reached_rounding_ || lambda_ == least_lambda_;
  if (lambda_ == least_lambda_ && laggards_ == 0 && cooling_samples_ == 0) cooling_samples_ = kCoolingWindows * window_;
}

void TrainingSchedule::cool(const Usage& batch) {
  rate_ -= batch.samples / cooling_samples_;
  if (rate_ > 0) return;
  // A stream may go on, and its learner should still follow it.
  rate_ = kLeastGeometricRate;
  const double nonzeros = batch.nonzeros / batch.samples;
  if (reached_rounding_) {
    const auto dense = (dense_streaks_ >= kLaggingStreak).sum().item<int64_t>();
    converged_ = dense == 0 ? "the signals are explained as far as the precision allows"
                            : fmt::format(
                                  "λ fell as far as the precision allows, but the codes that use {} of the atoms "
                                  "stayed over the budget",
                                  dense);
  } else {
    const char* limit = crowding_ > 2 || residual_ > 0.5 ? "at the sparsity budget" : "at the noise";
    converged_ = fmt::format("the residual levelled off {}, at {:.2g} of the signal with {:.1f} non-zeros a code",
                             lambda_is_fixed_ ? "for the given λ" : limit, residual_, nonzeros);
  }
}

void TrainingSchedule::decay(const Usage& period) {
  rate_ *= decay_;
  if (!lambda_is_fixed_) {
    const double excess = period.nonzeros / (kLooseBudget * budget_ * period.samples);
    lambda_ = std::max(lambda_ * (excess > 1 ? std::min(std::sqrt(excess), 1 / decay_) : decay_), least_lambda_);
  }
  if (rate_ < kLeastGeometricRate) converged_ = "the learning rate decayed to a hundredth";
}

void TrainingSchedule::close_period(const Usage& period) {
  if (kind_ == Schedule::kGeometric) {
    decay(period);
    return;
  }
  if (!plateau_.observe(period.residual()) || cooling_samples_ > 0) return;
  if (kind_ == Schedule::kConstant) {
    converged_ = fmt::format("the residual levelled off at {:.2g} of the signal", period.residual());
  } else {
    cooling_samples_ = std::max(seen_, kCoolingWindows * window_);
  }
}

double TrainingSchedule::progress() const {
  if (kind_ == Schedule::kGeometric) return std::log(rate_) / std::log(kLeastGeometricRate);
  if (cooling_samples_ > 0) return seen_ / (seen_ + rate_ * cooling_samples_);
  const double windows_left = std::max(std::log(lambda_ / least_lambda_), 0.0) / kFall + 1;
  return seen_ / (seen_ + windows_left * window_);
}

}  // namespace ds2p::internal
