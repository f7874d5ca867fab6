#pragma once

#include <cstdint>
#include <vector>

namespace ds2p {

/// The constants of an unrolled encoder, which no gradient reaches. Every back end takes them in this form.
struct Recurrence {
  std::vector<double> steps;       ///< c_ℓ, one a layer.
  std::vector<double> momenta;     ///< β_k, one an iteration.
  int64_t nonnegative_layers = 0;  ///< So many layers, from layer 1 up, have a one-sided threshold.

  /// From iteration `settled` on, a sample rests once a step moves no entry by more than `tolerance` times layer 1's
  /// threshold. A tolerance of 0 turns this off.
  double tolerance = 0;
  int64_t settled = 0;

  /// Gradients flow through this iteration and the later ones. Resting samples wake for them, unless that is all.
  int64_t first_differentiated = 0;

  [[nodiscard]] int64_t iterations() const { return static_cast<int64_t>(momenta.size()); }
  [[nodiscard]] int64_t wake_at() const { return first_differentiated > 0 ? first_differentiated : iterations(); }
  [[nodiscard]] bool may_rest_after(int64_t iteration) const {
    return tolerance > 0 && iteration >= settled && iteration + 1 < wake_at();
  }
};

}  // namespace ds2p
