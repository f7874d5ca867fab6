#include <ds2p/models/unroll.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>

#include <ATen/ATen.h>

#include <ds2p/core/dictionaries.h>
#include <ds2p/core/runtime/scopes.h>
#include <ds2p/kernels/unroll_op.h>
#include <ds2p/models/batch_axes.h>

namespace ds2p {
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

// Each iteration's λ as a multiple of layer 1's final one, `lambda` []: [iterations] float64, on the CPU.
at::Tensor continuation(const UnrollOptions& options, const at::Tensor& lambda) {
  if (options.lambda_start == 0 || lambda.item<double>() == 0) return at::ones({options.iterations}, at::kDouble);
  const at::Tensor first = at::tensor({options.lambda_start}) / lambda.to(at::kCPU, at::kDouble);
  return at::cat({first, at::full({options.iterations - 1}, options.lambda_decay, at::kDouble)})
      .cumprod(0)
      .clamp_min(1);
}

std::vector<at::Tensor> unroll_together(const at::Tensor& signals, at::TensorList dictionaries,
                                        const at::Tensor& lambda, const at::Tensor& multiples,
                                        at::ArrayRef<double> steps, int64_t one_sided, const UnrollOptions& options) {
  const std::span factors(multiples.const_data_ptr<double>(), multiples.numel());
  const Recurrence recurrence{
      .steps = steps.vec(),
      .momenta = fista_momenta(options.iterations,
                               options.momentum.value_or(steps.size() == 1 ? 1 : damped_momentum(unroll_pace(steps)))),
      .nonnegative_layers = one_sided,
      .tolerance = options.tolerance,
      .settled = std::ranges::find(factors, factors.back()) - factors.begin(),
      .first_differentiated =
          std::max<int64_t>(options.iterations - options.gradient_steps.value_or(options.iterations), 0)};
  // θ_ℓ = λ_ℓ·c_ℓ ⋯ c_L. With c_ℓ alone, the iteration would solve another problem.
  const at::Tensor step_products = at::tensor(steps).flip(0).cumprod(0).flip(0);
  const at::Tensor thresholds = at::outer(multiples, step_products).to(signals.options()) * lambda;
  const bool fused = options.backend != Backend::kReference && has_fused_unroll(signals) &&
                     !has_tangent(signals, dictionaries) && !has_tangent(thresholds, {});
  return (fused ? fused_unroll : reference_unroll)(signals, dictionaries, thresholds, recurrence);
}

void check_arguments(const at::Tensor& signals, at::TensorList dictionaries, const UnrollOptions& options,
                     const at::Tensor& lambda) {
  validate(options, "unroll");
  require(options.backend != Backend::kFused || has_fused_unroll(signals),
          "the fused backend takes float32 or float64 on the CPU, not {}", signals.toString());
  if (!lambda.defined()) return;
  require(lambda.dim() == 1 && lambda.size(0) == std::ssize(dictionaries),
          "lambda must hold one value for each of {} layers", dictionaries.size());
  require(!(lambda < 0).any().item<bool>(), "lambda must not be negative");
}

}  // namespace

double unroll_pace(at::ArrayRef<double> steps) {
  return std::min(0.5, std::sqrt(std::accumulate(steps.begin(), steps.end(), 1.0, std::multiplies{})));
}

std::vector<double> step_sizes(at::TensorList dictionaries, const std::vector<double>& given) {
  if (given.size() == dictionaries.size()) return given;
  require(given.size() <= 1, "step_sizes has {} values; give 1, or one for each of {} layers", given.size(),
          dictionaries.size());
  const SerialScope serial;
  std::vector<double> steps;
  for (const at::Tensor& dictionary : dictionaries) {
    const double step = given.empty() ? 1 / squared_spectral_norm(dictionary) : given.front();
    steps.push_back(std::isinf(step) ? 1 : step);  // Any step suits a dictionary of zeros.
  }
  return steps;
}

std::vector<at::Tensor> unroll(const at::Tensor& signals, at::TensorList dictionaries, const UnrollOptions& options,
                               const at::Tensor& lambda) {
  check_stack(dictionaries);
  at::Tensor rows = as_rows(signals, "signals", dictionaries.back().size(1), dictionaries.back());
  check_arguments(rows, dictionaries, options, lambda);
  const NoAutocast no_autocast;
  const int64_t depth = std::ssize(dictionaries);
  const at::Tensor given = at::tensor(lambda_by_layer(options.lambda, depth));
  const at::Tensor& exact = lambda.defined() ? lambda : given;
  const at::Tensor multiples = continuation(options, exact[0]);
  const at::Tensor weights = exact.to(signals.options());
  const std::vector<double> steps = step_sizes(dictionaries, options.step_sizes);
  const int64_t one_sided = nonnegative_layers(options.nonnegative, depth);

  std::vector<at::Tensor> codes(depth);
  if (options.cascade) {
    for (int64_t l = depth - 1; l >= 0; --l) {
      rows = codes[l] =
          unroll_together(rows, dictionaries[l], weights[l], multiples, steps[l], l < one_sided ? 1 : 0, options)
              .front();
    }
  } else {
    codes = unroll_together(rows, dictionaries, weights, multiples, steps, one_sided, options);
  }
  for (at::Tensor& layer : codes) layer = with_axes_of(signals, layer);
  return codes;
}

}  // namespace ds2p
