#pragma once

#include <chrono>
#include <functional>

namespace ds2p::internal {

/// Seconds since it was made, less those for which it was paused.
class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  void set(double seconds) {
    start_ = Clock::now() - std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
  }

  void pause_for(const std::function<void()>& action) {
    const Clock::time_point paused = Clock::now();
    action();
    start_ += Clock::now() - paused;
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace ds2p::internal
