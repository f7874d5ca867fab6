#pragma once

#include <cstdint>
#include <string_view>

namespace ds2p {

/// Where the numbers of a table are, between its titles, column names and row labels.
struct TableLayout {
  char separator = ',';
  int64_t first_row = 1;  ///< From 1, as in `Line`.
  bool has_heading = false;
  size_t first_column = 0;  ///< From 0.
  size_t end_column = 0;
};

/// Judges by the first hundred lines. Refuses what could be read in two ways.
[[nodiscard]] TableLayout find_layout(std::string_view text);

}  // namespace ds2p
