#include <ds2p/algorithms/updates/outliers.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/core/linalg/order_statistic.h>
#include <ds2p/core/linalg/rows.h>

namespace ds2p::internal {
namespace {

// Each atom's upper median of its users' residuals, or 0 if they are too few to be peers: [atoms] float64.
at::Tensor typical_residuals(const Coding& coding) {
  const SparseCodes users = coding.codes.transposed();
  const at::Tensor residuals = coding.residuals.index_select(0, users.indices);
  auto* values = residuals.data_ptr<double>();
  const auto* bounds = users.offsets.const_data_ptr<int64_t>();
  std::vector<double> medians(users.rows());
  for (int64_t atom = 0; atom < users.rows(); ++atom) {
    if (bounds[atom + 1] - bounds[atom] < kVouchingUses) continue;
    double* middle = values + (bounds[atom] + bounds[atom + 1]) / 2;
    std::nth_element(values + bounds[atom], middle, values + bounds[atom + 1]);
    medians[atom] = *middle;
  }
  return at::tensor(medians);
}

}  // namespace

at::Tensor OutlierRule::clipped(const at::Tensor& residuals, const at::Tensor& peers) const {
  const auto rank = static_cast<int64_t>(std::ceil(share * static_cast<double>(residuals.size(0))));
  const double level = rank > 0 ? kth_smallest(residuals, rank) : 0;
  return peers.defined() ? at::minimum(residuals, far * peers.clamp_min(level)) : residuals.clamp_max(far * level);
}

at::Tensor peers_of(const SparseCodes& codes, const at::Tensor& by_atom) {
  return by_atom.new_zeros({codes.rows()})
      .scatter_reduce_(0, codes.entry_rows(), by_atom.index_select(0, codes.indices), "amax");
}

at::Tensor clipped_residuals(const Coding& coding) {
  constexpr OutlierRule kRule{.far = 5, .share = 0.75};
  const at::Tensor& residuals = coding.residuals;
  const double rounding = rounding_level(coding.codes.values.scalar_type());
  // Peers only raise the levels, and are slow to find.
  if (kRule.clipped(residuals, at::scalar_tensor(rounding, at::kDouble)).equal(residuals)) return residuals;
  return kRule.clipped(residuals, peers_of(coding.codes, typical_residuals(coding)).clamp_min_(rounding));
}

at::Tensor soft_factors(const Coding& coding, double least) {
  return (coding.residuals / std::hypot(coding.rms_residual() / 2, least)).square_().add_(1).rsqrt_();
}

at::Tensor outlier_factors(const at::Tensor& clipped, const at::Tensor& residuals) {
  return (clipped / residuals).nan_to_num_(1);
}

}  // namespace ds2p::internal
