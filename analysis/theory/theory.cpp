#include <ds2p/analysis/theory/theory.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/overlaps.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/parallel.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kSearchStarts = 16;
// The constant grows with the order, so a smaller support still gives a lower bound.
constexpr int64_t kLargestSearched = 128;
constexpr double kSquaredCoefficientBound = 12.0 / 7;

// Grows each of `starts` [n] to a support [n, size] on which side·‖x·atoms‖² can be large. A step adds the atom that
// does most in the plane of itself and the x so far, which is a 2 × 2 eigenproblem.
at::Tensor grown_supports(const at::Tensor& atoms, const at::Tensor& starts, int64_t size, double side) {
  const at::Tensor squares = side * atoms.square().sum(1);
  at::Tensor supports = starts.unsqueeze(1);
  at::Tensor signals = atoms.index({starts});
  while (supports.size(1) < size) {
    const at::Tensor now = side * signals.square().sum(1, true);
    const at::Tensor overlaps = side * signals.mm(atoms.t());
    const at::Tensor reach = (now + squares) / 2 + at::hypot((now - squares) / 2, overlaps);
    const at::Tensor next = reach.scatter(1, supports, -std::numeric_limits<double>::infinity()).argmax(1, true);
    const at::Tensor angle = at::atan2(2 * overlaps.gather(1, next), now - squares.index({next})) / 2;
    signals = angle.cos() * signals + angle.sin() * atoms.index({next.squeeze(1)});
    supports = at::cat({supports, next}, 1);
  }
  return supports;
}

double log_term(int64_t atoms) { return std::log(2 * static_cast<double>(atoms) / kLayerFailure); }

}  // namespace

double coherence(const at::Tensor& atoms) {
  const SerialScope serial;
  return std::min(std::get<0>(largest_overlaps(unit_rows(atoms.to(at::kDouble)), 1)).max().item<double>(), 1.0);
}

int64_t guaranteed_sparsity(double coherence, int64_t atoms) {
  // The slack keeps rounding from lifting a bound that is a whole number above itself.
  return static_cast<int64_t>(std::min<double>(std::ceil((1 + 1 / coherence) / 2 - 1e-6) - 1, atoms));
}

Interval singular_range(const at::Tensor& matrix) {
  const SerialScope serial;
  const at::Tensor values = at::linalg_svdvals(matrix.to(at::kDouble));
  return {values.min().item<double>(), values.max().item<double>()};
}

at::Tensor isometry_defects(const at::Tensor& atoms, const at::Tensor& supports) {
  const SerialScope serial;
  const at::Tensor chosen = atoms.index({supports}).to(at::kDouble);
  return (at::linalg_eigvalsh(chosen.matmul(chosen.mT())) - 1).abs().amax(1);
}

Interval rip_bounds(const at::Tensor& atoms, int64_t order) {
  const SerialScope serial;
  const at::Tensor rows = atoms.to(at::kDouble);
  const int64_t size = std::min(order, rows.size(0));
  const at::Tensor squares = rows.square().sum(1);
  const at::Tensor radii = std::get<0>(largest_overlaps(rows, size - 1)).sum(1);
  const Interval singular = singular_range(rows);
  const double greatest = std::min((squares + radii).max().item<double>(), singular.high * singular.high);
  const double least =
      std::max((squares - radii).min().item<double>(), rows.size(0) <= rows.size(1) ? singular.low * singular.low : 0);

  // More atoms than features are dependent.
  double found = size > rows.size(1) ? 1 : 0;
  for (const double side : {1.0, -1.0}) {
    const at::Tensor starts = std::get<1>((side * squares + radii).topk(std::min(kSearchStarts, rows.size(0))));
    const at::Tensor supports = grown_supports(rows, starts, std::min(size, kLargestSearched), side);
    found = std::max(found, isometry_defects(rows, supports).max().item<double>());
  }
  return {found, std::max({greatest - 1, 1 - least, found})};
}

ProofConstants proof_constants(int64_t sparsity, int64_t features, double mu) {
  const auto s = static_cast<double>(sparsity);
  return {1 / (2592 * s * s), 9 * s, 25050 * mu * s * s * s / std::sqrt(features), std::cbrt(std::sqrt(features) / mu)};
}

double forward_law(int64_t atoms, int64_t sparsity) {
  return atoms * std::max<double>(atoms, kSquaredCoefficientBound * sparsity) * log_term(atoms);
}

double backward_law(const Shape& shape) {
  const int64_t deepest = shape.atoms.front();
  double samples = 0;
  for (int64_t l = 0; l < shape.depth(); ++l) {
    const auto entries = static_cast<double>(shape.atoms[l] * shape.hidden_sparsity(l));
    samples = std::max({samples, deepest * entries / shape.sparsity.front() * log_term(deepest),
                        entries * kSquaredCoefficientBound * log_term(shape.atoms[l])});
  }
  return samples;
}

double coupon_floor(int64_t atoms, int64_t sparsity) { return std::max(atoms * std::log(atoms) / sparsity, 1.0); }

double rare_atom_chance(int64_t atoms, int64_t sparsity, int64_t users, int64_t least) {
  if (users < least) return 1;
  if (sparsity >= atoms) return 0;
  const double share = static_cast<double>(sparsity) / atoms;
  double rare = 0;
  double log_chance = users * std::log1p(-share);
  for (int64_t uses = 0; uses < least; ++uses) {
    rare += std::exp(log_chance);
    log_chance += std::log(share / (1 - share) * (users - uses) / (uses + 1));
  }
  return -std::expm1(atoms * std::log1p(-std::min(rare, 1.0)));
}

}  // namespace ds2p::internal
