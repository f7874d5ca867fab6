#include <ds2p/training/autoencoder/unroll_schedule.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ds2p/kernels/ops/pace.h>

namespace ds2p::internal {
namespace {

// Lengths are in units of 1/pace iterations.
// The recurrence forgets over this length. So λ takes as long to fall by e, or the codes would turn dense on the way,
// and a truncated gradient goes as far back.
constexpr double kMemory = 6;
constexpr double kSettlingLength = 8;
// λ starts at this share of a typical coefficient, 1/√sparsity.
constexpr double kFirstLambda = 1.0 / 3;

}  // namespace

UnrollOptions plan_unroll(const AutoencoderOptions& options, const Shape& shape, std::vector<double> steps,
                          std::vector<double> lambda, bool lambda_is_fixed) {
  const double best_pace = unroll_pace(options.cascade ? std::vector{std::ranges::min(steps)} : steps);
  const double momentum = options.momentum.value_or(damped_momentum(best_pace));
  // With less momentum than that, an unroll is slower in proportion.
  const double pace = best_pace * std::min((1 - damped_momentum(best_pace)) / (1 - momentum), 1.0);
  const double first = kFirstLambda / std::sqrt(shape.sparsity.front());
  const double falls = std::max(std::log(first / lambda.front()), 0.0);
  const double length = kMemory * falls + kSettlingLength;
  const auto iterations_for = [&](double span) {
    return static_cast<int64_t>(std::min(std::ceil(span / pace), kMaxIterations));
  };
  const int64_t iterations = options.unroll.value_or(iterations_for(length));

  UnrollOptions unroll{.iterations = iterations,
                       .lambda = std::move(lambda),
                       .momentum = momentum,
                       .step_sizes = std::move(steps),
                       .nonnegative = shape.nonnegative,
                       .cascade = options.cascade,
                       .tolerance = options.tolerance,
                       .backend = options.backend};
  // In an unroll of any length, the fall takes the same share of the iterations.
  const double falling = std::floor(static_cast<double>(iterations) * (1 - kSettlingLength / length));
  if (options.continuation && !lambda_is_fixed && falling > 0) {
    unroll.lambda_start = first;
    unroll.lambda_decay = std::exp(-falls / falling);
  }
  if (options.gradient == Gradient::kDetached) unroll.gradient_steps = 0;
  if (options.gradient == Gradient::kTruncated)
    unroll.gradient_steps = options.gradient_steps.value_or(iterations_for(kMemory));
  return unroll;
}

}  // namespace ds2p::internal
