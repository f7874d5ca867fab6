/// Ending long work early. Every `for_each_block` looks between its blocks, so most code needs nothing more.
#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <stdexcept>

namespace ds2p::internal {

/// Thrown out of work whose deadline has passed.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("the work was cancelled") {}
};

/// So many `seconds` from now, or a moment after `interrupt` is first seen set: work that is nearly done still ends
/// well.
class Deadline {
 public:
  static constexpr double kMoment = 0.4;  ///< In seconds.

  Deadline(std::optional<double> seconds, const std::atomic<bool>* interrupt);
  /// Any thread may ask.
  [[nodiscard]] bool passed() const;

 private:
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  mutable std::atomic<double> seconds_;
  const std::atomic<bool>* interrupt_;
};

/// While one lives, work on this thread and in its blocks is held to `deadline`. Null shields it from any.
class CancelScope {
 public:
  explicit CancelScope(const Deadline* deadline);
  ~CancelScope();
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;

  [[nodiscard]] static const Deadline* current();

 private:
  const Deadline* outer_;
};

/// Throws `Cancelled` if this thread's deadline has passed.
void check_deadline();

/// Calls `work` under `deadline`, and returns whether it got to its end.
template <typename Work>
bool finish_by(const Deadline* deadline, const Work& work) {
  const CancelScope scope(deadline);
  try {
    work();
  } catch (const Cancelled&) {
    return false;
  }
  return true;
}

}  // namespace ds2p::internal
