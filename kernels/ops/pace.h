/// How fast an accelerated unroll converges.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace ds2p::internal {

/// √(c_1 ⋯ c_L), at most ½. The error falls by about this share an iteration.
[[nodiscard]] inline double unroll_pace(const std::vector<double>& steps) {
  return std::min(0.5, std::sqrt(std::ranges::fold_left(steps, 1.0, std::multiplies{})));
}

/// The cap on the momentum that damps an unroll of this pace well.
[[nodiscard]] inline double damped_momentum(double pace) { return 1 - 0.5 * pace; }

}  // namespace ds2p::internal
