#include <ds2p/algorithms/coding/cauchy_coder.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <ds2p/core/runtime/cancellation.h>

namespace ds2p::internal {

// Each iteration takes a gradient step on the fit, with momentum, and then the exact step on the parabola that touches
// the penalty from above. So the penalty's sharp well does not limit the step.
at::Tensor cauchy_codes(const at::Tensor& dictionary, const at::Tensor& signals, double lambda, double step,
                        bool nonnegative, int64_t iterations) {
  constexpr double kMomentum = 0.85;
  const double width = cauchy_width(lambda);
  at::Tensor codes = signals.new_zeros({signals.size(0), dictionary.size(0)});
  at::Tensor point = codes;
  for (int64_t k = 0; k < iterations; ++k) {
    check_deadline();
    const at::Tensor spread = codes.square().add_(width * width);
    const at::Tensor next = at::addmm(point, at::addmm(signals, point, dictionary, 1, -1), dictionary.t(), 1, step);
    next.mul_(spread).div_(spread.add_(2 * step * lambda * width));
    if (nonnegative) next.relu_();
    point = next.lerp(codes, -std::min(k / (k + 3.0), kMomentum));
    codes = next;
  }
  return codes;
}

}  // namespace ds2p::internal
