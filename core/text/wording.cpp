#include <ds2p/core/text/wording.h>

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace ds2p::internal {

std::string some_of(std::span<const std::string> items) {
  constexpr size_t kShown = 8;
  if (items.size() < 2) return items.empty() ? "none" : items.front();
  const size_t listed = std::min(items.size() - 1, kShown);
  return fmt::format("{} and {}", fmt::join(items.first(listed), ", "),
                     listed + 1 == items.size() ? items.back() : fmt::format("{} more", items.size() - listed));
}

std::string listed(std::string_view noun, std::span<const std::string> items) {
  return fmt::format("{}{} {}", noun, items.size() > 1 ? "s" : "", some_of(items));
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace ds2p::internal
