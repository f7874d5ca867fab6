#pragma once

#include <cstdint>

namespace ds2p::internal {

/// What every back end needs of an `Unroll` beside its tensors.
struct Recurrence {
  int64_t iterations = 0;
  int64_t nonnegative_layers = 0;
  double tolerance = 0;
  int64_t settled = 0;
  /// Gradients flow through this iteration and the later ones. Resting samples wake for them, unless that is all.
  int64_t first_differentiated = 0;

  [[nodiscard]] int64_t wake_at() const { return first_differentiated > 0 ? first_differentiated : iterations; }
  [[nodiscard]] bool may_rest_after(int64_t iteration) const {
    return tolerance > 0 && iteration >= settled && iteration + 1 < wake_at();
  }
};

}  // namespace ds2p::internal
