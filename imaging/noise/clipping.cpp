#include <ds2p/imaging/noise/clipping.h>

#include <cmath>
#include <numbers>

#include <ATen/ATen.h>

namespace ds2p::internal {

at::Tensor unclipped_values(const at::Tensor& estimate, double sigma, double white) {
  constexpr int64_t kSteps = 1024;
  // The mean of max(x + noise, 0) is x·Φ(x/σ) + σ·φ(x/σ).
  const auto mean_above_zero = [&](const at::Tensor& x) {
    const at::Tensor z = x / sigma;
    return x * at::special_ndtr(z) + sigma * (-z.square() / 2).exp() / std::sqrt(2 * std::numbers::pi);
  };
  const at::Tensor values = at::linspace(0, white, kSteps + 1, at::kDouble);
  const at::Tensor means = (mean_above_zero(values) - mean_above_zero(values - white)).to(estimate.dtype());
  const at::Tensor result = at::empty_like(estimate);
  for (int64_t row = 0; row < estimate.size(0); ++row) {
    const at::Tensor wanted = estimate[row].contiguous();
    const at::Tensor below = at::bucketize(wanted, means).sub_(1).clamp_(0, kSteps - 1);
    const at::Tensor between = (wanted - means.take(below)) / means.diff().take(below);
    result[row] = (below + between.clamp_(0, 1)) * (white / kSteps);
  }
  return result;
}

}  // namespace ds2p::internal
