/// What signals do to the program.
#pragma once

#include <atomic>
#include <csignal>
#include <map>

namespace ds2p::internal {

/// While one lives, SIGINT, SIGTERM and SIGHUP end the program at once, with no file half made. Where there is work to
/// save, the first only asks it to stop. A closed pipe or a file that is too large fails the write, and a mapped file
/// that is cut short ends the program with a message.
class SignalHandling {
 public:
  SignalHandling();
  ~SignalHandling();
  SignalHandling(const SignalHandling&) = delete;
  SignalHandling& operator=(const SignalHandling&) = delete;

 private:
  std::map<int, struct sigaction> before_;
};

void set_work_to_save(bool any);
/// Set once a signal has asked the program to stop.
[[nodiscard]] const std::atomic<bool>& stop_requested();

}  // namespace ds2p::internal
