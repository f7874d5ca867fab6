#include <ds2p/core/runtime/cancellation.h>

#include <limits>
#include <utility>

namespace ds2p::internal {
namespace {

thread_local const Deadline* current_deadline = nullptr;

}  // namespace

Deadline::Deadline(std::optional<double> seconds, const std::atomic<bool>* interrupt)
    : seconds_(seconds.value_or(std::numeric_limits<double>::infinity())), interrupt_(interrupt) {}

bool Deadline::passed() const {
  const double now = std::chrono::duration<double>(std::chrono::steady_clock::now() - began_).count();
  if (interrupt_ != nullptr && *interrupt_ && now + kMoment < seconds_) seconds_ = now + kMoment;
  return now >= seconds_;
}

CancelScope::CancelScope(const Deadline* deadline) : outer_(std::exchange(current_deadline, deadline)) {}

CancelScope::~CancelScope() { current_deadline = outer_; }

const Deadline* CancelScope::current() { return current_deadline; }

void check_deadline() {
  if (current_deadline != nullptr && current_deadline->passed()) throw Cancelled();
}

}  // namespace ds2p::internal
