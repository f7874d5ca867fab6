#include <ds2p/io/table_text.h>

#include <algorithm>
#include <charconv>

#include <boost/tokenizer.hpp>

#include <ds2p/core/dictionaries.h>
#include <ds2p/core/error.h>

namespace ds2p {
namespace {

constexpr size_t kMaxLineBytes = size_t{1} << 26U;

}  // namespace

std::optional<Line> Lines::next() {
  while (!rest_.empty()) {
    const std::string_view window = rest_.substr(0, kMaxLineBytes);
    const std::string_view text(window.begin(),
                                std::ranges::find_if(window, [](char byte) { return byte == '\n' || byte == '\r'; }));
    require(text.size() < kMaxLineBytes, "row {} is longer than the limit of {} bytes", row_ + 1, kMaxLineBytes);
    rest_.remove_prefix(text.size());
    if (!rest_.empty()) rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
    ++row_;
    if (!text.empty() && !text.starts_with("# ")) return Line{row_, text};
  }
  return std::nullopt;
}

void split_cells(const Line& line, char separator, Cells& cells) {
  const bool spaced = separator == ' ';
  boost::escaped_list_separator<char> tokenise(/*e=*/"", spaced ? " \t" : std::string(1, separator), /*q=*/"\"");
  size_t filled = 0;
  const char* next = line.text.data();
  // The strings are reused, which saves an allocation for each cell.
  for (size_t count = 0;;) {
    if (count == cells.size()) cells.emplace_back();
    std::string& cell = cells[count];
    if (!tokenise(next, line.text.data() + line.text.size(), cell)) break;
    cell.erase(cell.find_last_not_of(" \t") + 1).erase(0, cell.find_first_not_of(" \t"));
    if (!cell.empty()) filled = count + 1;
    if (!cell.empty() || !spaced) ++count;
    require(static_cast<double>(count) <= kMaxWidth, "row {} has more than {} cells", line.row, kMaxWidth);
  }
  cells.resize(filled);
}

std::optional<double> parse_number(std::string_view cell) {
  std::string pointed;
  if (const size_t comma = cell.find(','); comma != std::string_view::npos) {
    pointed = cell;
    pointed[comma] = '.';
    cell = pointed;
  }
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error != std::errc() || end != cell.data() + cell.size()) return std::nullopt;
  return value;
}

}  // namespace ds2p
