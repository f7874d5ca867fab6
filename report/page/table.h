#pragma once

#include <string>
#include <vector>

#include <ds2p/core/text/options_json.h>

namespace ds2p::internal {

struct Table {
  std::vector<std::string> columns = {};
  std::vector<std::vector<std::string>> rows = {};

  /// Aligned, for a terminal.
  [[nodiscard]] std::string text() const;
  /// As in RFC 4180. Text that a spreadsheet would run as a formula gets a leading apostrophe.
  [[nodiscard]] std::string csv() const;
};

/// To three digits, or in full if it is whole. Empty for NaN.
[[nodiscard]] std::string brief(double value);

/// A string as it is, a list as on a command line, and anything else as JSON.
[[nodiscard]] std::string plain_text(const Json& value);

/// An object, for a terminal: each list of objects in it becomes a table, and underscores in keys become spaces.
[[nodiscard]] std::string outline(const Json& object);

/// Quoted if it must be, and with a leading ' if a spreadsheet would run it as a formula.
[[nodiscard]] std::string csv_cell(std::string cell);

}  // namespace ds2p::internal
