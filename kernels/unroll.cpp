#include <ds2p/kernels/unroll.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <ATen/ATen.h>

#include <ds2p/core/layers.h>
#include <ds2p/core/linalg/batch_axes.h>
#include <ds2p/core/runtime/scopes.h>
#include <ds2p/kernels/ops/back_ends.h>
#include <ds2p/kernels/ops/pace.h>

namespace ds2p {

using namespace internal;

namespace {

// β_k = (t_k − 1)/t_(k+1), where t_(k+1) = (1 + √(1 + 4t_k²))/2 and t_0 = 1.
std::vector<double> fista_momenta(int64_t iterations, double cap) {
  std::vector<double> momenta;
  for (double t = 1; std::ssize(momenta) < iterations;) {
    const double next = (1 + std::sqrt(1 + 4 * t * t)) / 2;
    momenta.push_back(std::min((t - 1) / next, cap));
    t = next;
  }
  return momenta;
}

// Each iteration's λ as a multiple of layer 1's final one, `lambda` []: [iterations] float64, on its device.
at::Tensor continuation(const UnrollOptions& options, const at::Tensor& lambda) {
  const at::Tensor last = lambda.to(at::kDouble).view({1});
  if (options.lambda_start == 0) return last.new_ones({options.iterations});
  const at::Tensor start = last.new_full({1}, options.lambda_start);
  return at::cat(
             {start / at::where(last > 0, last, start), last.new_full({options.iterations - 1}, options.lambda_decay)})
      .cumprod(0)
      .clamp_min(1);
}

// A tensor with a shape but no values passes any test.
double least_of(const at::Tensor& values) {
  return values.is_meta() ? std::numeric_limits<double>::infinity() : values.detach().min().item<double>();
}

// [layers]
at::Tensor checked_lambda(const UnrollOptions& options, int64_t depth, const at::Tensor& lambda) {
  validate(options, "unroll");
  const std::vector<double> given = lambda_by_layer(options.lambda, depth);
  if (!lambda.defined()) return at::tensor(given);
  require(lambda.dim() == 1 && lambda.size(0) == depth, "lambda must hold one value for each of {} layers", depth);
  require(!(least_of(lambda) < 0), "lambda must not be negative");
  return lambda;
}

// For layers with these `steps`, whose λ is `lambda` [layers] times each of the `multiples` [iterations].
Unroll by_formula(const UnrollOptions& options, const std::vector<double>& steps, const at::Tensor& lambda,
                  const at::Tensor& multiples, const at::TensorOptions& type) {
  const at::Tensor sizes = at::tensor(steps);
  // θ_ℓ = λ_ℓ·c_ℓ ⋯ c_L. With c_ℓ alone, the iteration would solve another problem.
  const at::Tensor products = sizes.flip(0).cumprod(0).flip(0).to(multiples.device());
  const double cap = options.momentum.value_or(steps.size() == 1 ? 1 : damped_momentum(unroll_pace(steps)));
  return {.steps = sizes.expand({options.iterations, -1}).contiguous(),
          .thresholds = at::outer(multiples, products).to(type) * lambda.to(type),
          .momenta = at::tensor(fista_momenta(options.iterations, cap)),
          .nonnegative_layers = nonnegative_layers(options.nonnegative, std::ssize(steps)),
          .tolerance = options.tolerance,
          .settled = options.tolerance > 0 ? (multiples > multiples[-1]).sum().item<int64_t>() : 0,
          .gradient_steps = options.gradient_steps,
          .backend = options.backend};
}

void check_numbers(const Unroll& numbers, int64_t depth) {
  require(numbers.momenta.defined() && numbers.momenta.dim() == 1 && numbers.momenta.size(0) > 0,
          "momenta must hold one value for each iteration, and there must be some");
  const std::array shape{numbers.momenta.size(0), depth};
  for (const at::Tensor& table : {numbers.steps, numbers.thresholds})
    require(table.defined() && table.sizes().equals(shape), "steps and thresholds must be [{} iterations, {} layers]",
            shape[0], depth);
  require(!(least_of(numbers.steps) <= 0), "steps must be above 0");
  require(!(least_of(numbers.thresholds) < 0), "thresholds must not be negative");
  validate(numbers.tolerance, "tolerance", AtLeast{0});
  validate(numbers.gradient_steps, "gradient_steps", AtLeast{0});
}

// A formula's numbers need no check, which would make the host wait for their device.
std::vector<at::Tensor> run_unchecked(const Unroll& numbers, const at::Tensor& signals, at::TensorList dictionaries) {
  const at::Tensor rows = as_rows(signals, "signals", dictionaries.back().size(1), dictionaries.back());
  require(numbers.backend != Backend::kFused || has_fused_unroll(rows),
          "the fused backend takes float32 or float64 on the CPU, not {}", rows.toString());
  const NoAutocast no_autocast;
  const bool fused = numbers.backend != Backend::kReference && has_fused_unroll(rows) &&
                     !has_tangent(rows, dictionaries) &&
                     !has_tangent(numbers.steps, {numbers.thresholds, numbers.momenta});
  std::vector<at::Tensor> codes = (fused ? fused_unroll : reference_unroll)(rows, dictionaries, numbers);
  for (at::Tensor& layer : codes) layer = with_axes_of(signals, layer);
  return codes;
}

}  // namespace

Unroll Unroll::of(const UnrollOptions& options, at::TensorList dictionaries, const at::Tensor& lambda) {
  check_stack(dictionaries);
  const at::Tensor weights = checked_lambda(options, std::ssize(dictionaries), lambda);
  require(!options.cascade, "a cascade is an unroll for each layer: leave cascade out");
  const NoAutocast no_autocast;
  return by_formula(options, step_sizes(dictionaries, options.step_sizes), weights, continuation(options, weights[0]),
                    dictionaries.front().options());
}

std::vector<at::Tensor> Unroll::run(const at::Tensor& signals, at::TensorList dictionaries) const {
  check_stack(dictionaries);
  check_numbers(*this, std::ssize(dictionaries));
  return run_unchecked(*this, signals, dictionaries);
}

std::vector<double> step_sizes(at::TensorList dictionaries, const std::vector<double>& given) {
  if (given.size() == dictionaries.size()) return given;
  require(given.size() <= 1, "step_sizes has {} values; give 1, or one for each of {} layers", given.size(),
          dictionaries.size());
  const SerialScope serial;
  std::vector<double> steps;
  for (const at::Tensor& dictionary : dictionaries) {
    const double step = given.empty() ? 1 / Layer{dictionary}.squared_norm() : given.front();
    steps.push_back(std::isinf(step) ? 1 : step);  // Any step suits a dictionary of zeros.
  }
  return steps;
}

std::vector<at::Tensor> unroll(const at::Tensor& signals, at::TensorList dictionaries, const UnrollOptions& options,
                               const at::Tensor& lambda) {
  if (!options.cascade) return run_unchecked(Unroll::of(options, dictionaries, lambda), signals, dictionaries);
  check_stack(dictionaries);
  const int64_t depth = std::ssize(dictionaries);
  const at::Tensor weights = checked_lambda(options, depth, lambda);
  const NoAutocast no_autocast;
  const at::Tensor multiples = continuation(options, weights[0]);
  const std::vector<double> steps = step_sizes(dictionaries, options.step_sizes);
  std::vector<at::Tensor> codes(depth);
  at::Tensor above = signals;
  for (int64_t l = depth - 1; l >= 0; --l) {
    Unroll alone = by_formula(options, {steps[l]}, weights[l], multiples, dictionaries[l].options());
    alone.nonnegative_layers = l < nonnegative_layers(options.nonnegative, depth) ? 1 : 0;
    above = codes[l] = run_unchecked(alone, above, dictionaries[l]).front();
  }
  return codes;
}

}  // namespace ds2p
