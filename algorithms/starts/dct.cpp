#include <ds2p/algorithms/starts/dct.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include <ATen/ATen.h>
#include <c10/util/accumulate.h>

#include <ds2p/core/layers.h>
#include <ds2p/core/linalg/rows.h>

namespace ds2p::internal {
namespace {

// Shorter axes, such as colour, gain nothing from more frequencies than points.
constexpr int64_t kLeastOversampledSide = 4;

std::vector<int64_t> frequency_counts(int64_t atoms, const std::vector<int64_t>& sides) {
  const int64_t shortest = std::min(kLeastOversampledSide, std::ranges::max(sides));
  const auto axes = std::ranges::count_if(sides, [&](int64_t side) { return side >= shortest; });
  const double factor = std::pow(std::max(static_cast<double>(atoms) / c10::multiply_integers(sides), 1.0), 1.0 / axes);
  std::vector<int64_t> counts = sides;
  for (int64_t& count : counts) {
    if (count >= shortest) count = static_cast<int64_t>(std::ceil(count * factor - 1e-9));
  }
  return counts;
}

}  // namespace

at::Tensor overcomplete_dct(int64_t atoms, const std::vector<int64_t>& sides) {
  const std::vector<int64_t> counts = frequency_counts(atoms, sides);
  at::Tensor waves = at::ones({1, 1}, at::kDouble);
  at::Tensor squared_frequencies = at::zeros({1}, at::kDouble);
  for (size_t axis = 0; axis < sides.size(); ++axis) {
    const at::Tensor frequencies = at::arange(counts[axis], at::kDouble) * (std::numbers::pi / counts[axis]);
    const at::Tensor cosines = at::outer(frequencies, at::arange(sides[axis], at::kDouble) + 0.5).cos();
    if (sides[axis] > 1) cosines.slice(0, 1).sub_(cosines.slice(0, 1).mean(1, /*keepdim=*/true));
    waves = at::kron(waves, cosines);
    squared_frequencies = (squared_frequencies.unsqueeze(1) + frequencies.square()).flatten();
  }
  return unit_rows(waves.index_select(0, squared_frequencies.argsort(/*stable=*/true).slice(0, 0, atoms)));
}

}  // namespace ds2p::internal
