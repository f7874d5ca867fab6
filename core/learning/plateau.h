#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace ds2p::internal {

/// A guess at how much longer a run goes on, if it ends after `patience` turns with no gain and has had `stalled` of
/// them in its `done` so far. A fresh stall is likely to end in another gain, and then the run may be only half over.
[[nodiscard]] inline double expected_wait(double done, double stalled, double patience) {
  const double left = std::max(patience - stalled, 0.0);
  return left + done / 2 * (left / patience) * (left / patience);
}

/// Tells when a positive quantity has stopped falling.
class Plateau {
 public:
  /// It has, after `patience` values in a row that are not below the best so far by the share `gain`.
  Plateau(double gain, int64_t patience) : gain_(gain), patience_(patience) {}

  /// Returns whether the plateau is reached.
  bool observe(double value) {
    if (value < (1 - gain_) * best_) {
      best_ = value;
      waited_ = 0;
    } else {
      ++waited_;
    }
    return waited_ >= patience_;
  }

  /// A guess at the share of the run that is over, after so many values, which need not be a whole number.
  [[nodiscard]] double progress(double done) const {
    return done / (done + expected_wait(done, static_cast<double>(waited_), static_cast<double>(patience_)));
  }

  void exchange(auto& state) {
    state("best", best_);
    state("waited", waited_);
  }

 private:
  double gain_;
  int64_t patience_;
  double best_ = std::numeric_limits<double>::infinity();
  int64_t waited_ = 0;
};

}  // namespace ds2p::internal
