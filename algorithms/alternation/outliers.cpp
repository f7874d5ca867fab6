#include <ds2p/algorithms/alternation/outliers.h>

#include <algorithm>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/core/linalg/order_statistic.h>

namespace ds2p {
namespace {

constexpr double kFar = 5;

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

at::Tensor clipped_residuals(const Coding& coding) {
  const at::Tensor& residuals = coding.residuals;
  const double usual = std::max(kth_smallest(residuals, ceil_div(3 * residuals.size(0), 4)),
                                rounding_level(coding.codes.values.scalar_type()));
  if (residuals.max().item<double>() <= kFar * usual) return residuals;
  const at::Tensor by_entry = typical_residuals(coding).index_select(0, coding.codes.indices);
  const at::Tensor peers =
      at::full_like(residuals, usual).scatter_reduce_(0, coding.codes.entry_rows(), by_entry, "amax");
  return at::minimum(residuals, kFar * peers);
}

at::Tensor clipping_factors(const Coding& coding) {
  return (clipped_residuals(coding) / coding.residuals).nan_to_num(1);
}

}  // namespace ds2p
