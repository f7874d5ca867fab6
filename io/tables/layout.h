#pragma once

#include <cstdint>
#include <string_view>

#include <ds2p/io/tables/cells.h>
#include <ds2p/io/tables/columns.h>

namespace ds2p::internal {

/// Where the numbers of a table are, between its titles, column names and row labels.
struct TableLayout {
  Dialect dialect;
  size_t usual_cells = 1;
  int64_t first_row = 1;  ///< From 1, as a spreadsheet shows it.
  bool has_heading = false;
  std::vector<Column> columns = {};
  bool begins_with_axis = false;
};

/// Judges by the first hundred rows. Refuses what could be read in two ways, unless the `options` settle it.
[[nodiscard]] TableLayout find_layout(std::string_view text, const ReadOptions& options);

}  // namespace ds2p::internal
