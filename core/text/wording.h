/// Counts and lists in messages.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace ds2p::internal {

/// "a, b and c", or for many "a, b, … h and 7 more".
[[nodiscard]] std::string some_of(std::span<const std::string> items);
/// "row 3" or "rows 3 and 7".
[[nodiscard]] std::string listed(std::string_view noun, std::span<const std::string> items);
/// "1 row" or "2 rows".
[[nodiscard]] std::string counted(int64_t count, std::string_view noun);

}  // namespace ds2p::internal
