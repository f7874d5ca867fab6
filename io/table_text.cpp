#include <ds2p/io/table_text.h>

#include <algorithm>
#include <charconv>

#include <boost/tokenizer.hpp>

#include <ds2p/core/dictionaries.h>
#include <ds2p/core/error.h>

namespace ds2p {
namespace {

constexpr size_t kMaxLineBytes = size_t{1} << 26U;

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

std::string_view trimmed(std::string_view cell) {
  while (!cell.empty() && is_blank(cell.front())) cell.remove_prefix(1);
  while (!cell.empty() && is_blank(cell.back())) cell.remove_suffix(1);
  return cell;
}

// Up to the first line end of either kind. The window grows, so that a kind that never comes is not sought far.
std::string_view first_line(std::string_view text) {
  for (size_t length = 1024;; length *= 2) {
    const std::string_view window = text.substr(0, length);
    const std::string_view to_feed = window.substr(0, window.find('\n'));
    const std::string_view line = to_feed.substr(0, to_feed.find('\r'));
    if (line.size() < length) return line;
  }
}

}  // namespace

std::optional<Line> Lines::next() {
  while (!rest_.empty()) {
    const std::string_view text = first_line(rest_.substr(0, kMaxLineBytes));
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
  size_t count = 0;
  size_t filled = 0;
  // The strings are reused, which saves an allocation for each cell.
  const auto add = [&](std::string_view cell) {
    cell = trimmed(cell);
    if (cell.empty() && spaced) return;
    if (static_cast<double>(++count) > kMaxWidth) refuse("row {} has more than {} cells", line.row, kMaxWidth);
    (count > cells.size() ? cells.emplace_back() : cells[count - 1]) = cell;
    if (!cell.empty()) filled = count;
  };
  if (line.text.find('"') != std::string_view::npos) {
    using Separator = boost::escaped_list_separator<char>;
    const Separator quoted(/*e=*/"", spaced ? " \t" : std::string(1, separator), /*q=*/"\"");
    for (const std::string& cell : boost::tokenizer<Separator, std::string_view::iterator>(line.text, quoted))
      add(cell);
  } else {
    // The tokenizer would take several times as long as reading the numbers does.
    for (std::string_view rest = line.text; !rest.empty();) {
      const size_t length =
          spaced ? std::ranges::find_if(rest, is_blank) - rest.begin() : std::min(rest.find(separator), rest.size());
      add(rest.substr(0, length));
      rest.remove_prefix(std::min(length + 1, rest.size()));
    }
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
