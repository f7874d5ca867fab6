#pragma once

#include <atomic>
#include <functional>
#include <ostream>
#include <string>

#include <ds2p/core/progress.h>

namespace ds2p::internal {

/// Turns guesses that swing from step to step into a countdown.
class Countdown {
 public:
  /// Takes the share of the run that seems to be behind after so many `seconds`, and returns the seconds left.
  double update(double share, double seconds);

 private:
  double seconds_ = 0;
  double left_ = 0;
};

/// Shows a run's progress: on a terminal as a bar with the time left, and elsewhere as a line now and then.
[[nodiscard]] Watch show_progress(const std::string& name, std::ostream& stream, const std::atomic<bool>& interrupt);

/// Takes the share of a job that is done, and writes a line now and then if the job is a long one.
[[nodiscard]] std::function<void(double)> show_share(std::ostream& stream);

}  // namespace ds2p::internal
