#pragma once

#include <cstdint>
#include <limits>

namespace ds2p::internal {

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
