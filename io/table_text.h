/// A table's text as lines, cells and numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ds2p {

struct Line {
  int64_t row;  ///< From 1, as an editor or a spreadsheet shows it.
  std::string_view text;
};

/// The lines of a text, with any kind of line end, except empty ones and "# comments".
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}
  [[nodiscard]] std::optional<Line> next();

 private:
  std::string_view rest_;
  int64_t row_ = 0;
};

using Cells = std::vector<std::string>;

/// Sets `cells` to those of `line`, without quotes, outer spaces, or empty ones at the end. A `separator` of ' ' stands
/// for any run of spaces.
void split_cells(const Line& line, char separator, Cells& cells);

/// A number with a decimal point or a decimal comma, NaN and infinities included.
[[nodiscard]] std::optional<double> parse_number(std::string_view cell);

}  // namespace ds2p
