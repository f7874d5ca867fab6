#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <ds2p/core/layers.h>
#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/kernels/ops/back_ends.h>

namespace ds2p::internal {
namespace {

at::Tensor shrink(const at::Tensor& values, const at::Tensor& level, bool one_sided) {
  return one_sided ? at::relu(values - level) : values.sign() * at::relu(values.abs() - level);
}

// steps and thresholds are one iteration's, [layers].
std::vector<at::Tensor> ista_step(const at::Tensor& point, const at::Tensor& signals, const std::vector<Layer>& layers,
                                  const at::Tensor& steps, const at::Tensor& thresholds, int64_t nonnegative_layers) {
  std::vector<at::Tensor> hidden{point};
  for (const Layer& layer : layers) hidden.push_back(layer.apply(hidden.back()));
  std::vector<at::Tensor> codes(layers.size());
  at::Tensor target = signals;
  for (auto l = std::ssize(codes) - 1; l >= 0; --l) {
    const at::Tensor moved = hidden[l] - steps[l] * layers[l].adjoint(hidden[l + 1] - target);
    target = codes[l] = shrink(moved, thresholds[l], l < nonnegative_layers);
  }
  return codes;
}

}  // namespace

std::vector<at::Tensor> reference_unroll(const at::Tensor& signals, at::TensorList dictionaries,
                                         const Unroll& numbers) {
  const Recurrence recurrence = recurrence_of(numbers);
  std::vector<Layer> layers;
  for (const at::Tensor& dictionary : dictionaries) layers.push_back({dictionary});
  // In half precision, a momentum near 1 would round to it.
  const auto fine = signals.options().dtype(at::promote_types(signals.scalar_type(), at::kFloat));
  const at::Tensor steps = numbers.steps.to(fine);
  const at::Tensor thresholds = numbers.thresholds.to(signals.options());
  const at::Tensor momenta = numbers.momenta.to(fine);
  std::vector<at::Tensor> codes{at::zeros({signals.size(0), dictionaries.front().size(0)}, signals.options())};
  at::Tensor point = codes.front();
  at::Tensor resting;  // [n, 1], or undefined while every sample is awake.
  for (int64_t k = 0; k < recurrence.iterations; ++k) {
    check_deadline();
    const at::AutoGradMode mode(at::GradMode::is_enabled() && k >= recurrence.first_differentiated);
    if (k == recurrence.wake_at()) resting.reset();
    if (resting.defined() && resting.all().item<bool>()) continue;

    std::vector<at::Tensor> next =
        ista_step(point, signals, layers, steps[k], thresholds[k], recurrence.nonnegative_layers);
    at::Tensor next_point = next.front() + momenta[k] * (next.front() - codes.front());
    if (resting.defined()) {
      for (size_t l = 0; l < next.size(); ++l) next[l] = at::where(resting, codes[l], next[l]);
      next_point = at::where(resting, point, next_point);
    }
    if (recurrence.may_rest_after(k)) {
      const at::Tensor still = (next.front() - point).abs().amax(1, true) <= recurrence.tolerance * thresholds[k][0];
      resting = resting.defined() ? resting.logical_or(still) : still;
    }
    codes = next;
    point = next_point;
  }
  return codes;
}

}  // namespace ds2p::internal
