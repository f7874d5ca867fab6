#pragma once

#include <stdexcept>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace ds2p {

/// A fault in what the caller supplied. Its message names the argument, key or file, and the remedy.
class InputError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

template <typename... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) refuse(message, std::forward<Args>(args)...);
}

/// Calls `action`, and puts `context`, such as a file's name, before the message of any InputError from it.
template <typename Action>
auto in_context(std::string_view context, const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    refuse("{}: {}", context, error.what());
  }
}

}  // namespace ds2p
