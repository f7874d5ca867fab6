#include <ds2p/cli/signals.h>

#include <chrono>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include <unistd.h>

#include <ds2p/cli/commands.h>
#include <ds2p/core/storage/files.h>

namespace ds2p::internal {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<bool> work_to_save = false;
std::atomic<bool> requested = false;
std::atomic<Clock::time_point> requested_at;

[[noreturn]] void quit(std::string_view message, int status) {
  TransientFile::remove_all();
  std::ignore = ::write(STDERR_FILENO, message.data(), message.size());
  ::_exit(status);
}

void on_stop(int /*signal*/, siginfo_t* /*info*/, void* /*context*/) {
  // `timeout`, and a shell that hangs up, signal both the process and its group.
  constexpr std::chrono::milliseconds kEcho(100);
  if (work_to_save && !requested.exchange(true)) {
    requested_at = Clock::now();
  } else if (!requested || Clock::now() - requested_at.load() > kEcho) {
    quit("ds2p: interrupted\n", kExitInterrupted);
  }
}

std::string file_mapped_at(uintptr_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> begin >> dash >> end;
    if (begin <= address && address < end && line.contains('/')) return line.substr(line.find('/'));
  }
  return "a file";
}

// The fault is in a read of the file's own pages and so never inside the allocator, which is safe to use here.
void on_bus_error(int /*signal*/, siginfo_t* info, void* /*context*/) {
  static std::atomic<bool> reported = false;
  while (reported.exchange(true)) ::pause();
  quit("ds2p: " + file_mapped_at(reinterpret_cast<uintptr_t>(info->si_addr)) +
           " was cut short or became unreadable while it was in use\n",
       kExitFailed);
}

}  // namespace

SignalHandling::SignalHandling() {
  work_to_save = false;
  requested = false;
  const auto handle = [&](int signal, void (*handler)(int, siginfo_t*, void*)) {
    struct sigaction action{};
    action.sa_flags = SA_RESTART | (handler != nullptr ? SA_SIGINFO : 0);
    action.sa_handler = SIG_IGN;
    if (handler != nullptr) action.sa_sigaction = handler;
    ::sigaction(signal, &action, &before_[signal]);
  };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) handle(signal, on_stop);
  // As under nohup.
  if (before_[SIGHUP].sa_handler == SIG_IGN) ::sigaction(SIGHUP, &before_[SIGHUP], nullptr);
  for (const int signal : {SIGPIPE, SIGXFSZ}) handle(signal, nullptr);
  handle(SIGBUS, on_bus_error);
}

SignalHandling::~SignalHandling() {
  for (const auto& [signal, action] : before_) ::sigaction(signal, &action, nullptr);
}

void set_work_to_save(bool any) { work_to_save = any; }

const std::atomic<bool>& stop_requested() { return requested; }

}  // namespace ds2p::internal
