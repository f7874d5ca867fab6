#include <ds2p/io/table_layout.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <span>
#include <vector>

#include <ds2p/core/error.h>
#include <ds2p/io/table_text.h>

namespace ds2p {
namespace {

constexpr size_t kSampleLines = 100;
constexpr size_t kSampleBytes = size_t{1} << 24U;
constexpr size_t kSeparatorSampleBytes = 4096;
// So many whole numbers do not rise by chance.
constexpr size_t kConvincingRun = 8;

struct Row {
  int64_t number;
  Cells cells;

  [[nodiscard]] std::string_view at(size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : "";
  }
};
using Rows = std::span<const Row>;

bool is_number(std::string_view cell) { return parse_number(cell).has_value(); }
bool is_whole(std::string_view cell) {
  return !cell.empty() && cell.find_first_not_of("-0123456789") == std::string_view::npos && is_number(cell);
}
int64_t count_numbers(const Cells& cells) { return std::ranges::count_if(cells, is_number); }

bool has_fractions(Rows rows) {
  return std::ranges::any_of(rows, [](const Row& row) {
    return std::ranges::any_of(row.cells, [](const std::string& cell) { return is_number(cell) && !is_whole(cell); });
  });
}

// 0, 1, 2, … or 1, 2, 3, …
bool counts_up(std::span<const std::string> cells) {
  if (cells.size() < 2) return false;
  size_t expected = cells.front() == "0" ? 0 : 1;
  return std::ranges::all_of(cells, [&](const std::string& cell) { return cell == std::to_string(expected++); });
}

bool rises(std::span<const std::string> cells) {
  return std::ranges::all_of(cells, is_whole) &&
         std::ranges::adjacent_find(cells, std::greater_equal{}, parse_number) == cells.end();
}

std::vector<Line> first_lines(std::string_view text) {
  std::vector<Line> sample;
  Lines lines(text);
  for (size_t bytes = 0; sample.size() < kSampleLines && (bytes < kSampleBytes || sample.size() < 4);) {
    const std::optional<Line> line = lines.next();
    if (!line) break;
    sample.push_back(*line);
    bytes += line->text.size();
  }
  return sample;
}

// The one that yields the most numbers. A comma may be a decimal mark, and any title has spaces, so those two must
// win by a margin.
char find_separator(const std::vector<Line>& lines) {
  return std::ranges::max({'\t', ';', '|', ',', ' '}, {}, [&](char separator) {
    int64_t numbers = 0;
    Cells cells;
    for (const Line& line : lines) {
      split_cells({line.row, line.text.substr(0, kSeparatorSampleBytes)}, separator, cells);
      numbers += count_numbers(cells);
    }
    return numbers * (4 - int{separator == ','} - 2 * int{separator == ' '});
  });
}

// The width of the rows that hold the most numbers between them.
size_t usual_width(Rows rows) {
  std::map<size_t, int64_t, std::greater<>> numbers;
  for (const Row& row : rows) numbers[row.cells.size()] += count_numbers(row.cells);
  const auto most = std::ranges::max_element(numbers, {}, [](const auto& entry) { return entry.second; });
  require(most != numbers.end() && most->second > 0,
          "its first {} lines hold no numbers: save it as plain text, with a sample in each row", kSampleLines);
  return most->first;
}

// Column names end the heading, so anything may stand above them. Otherwise a heading is text, or a "name, value" pair.
size_t count_headings(Rows rows, size_t width) {
  size_t count = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Cells& cells = rows[i].cells;
    const int64_t numbers = count_numbers(cells);
    if (numbers > 0 && cells.size() == width) break;
    const bool names = numbers == 0 && cells.size() == width;
    const bool remark = numbers == 0 || (numbers == 1 && !cells.front().empty() && !is_number(cells.front()));
    if (names || (remark && count == i)) count = i + 1;
  }
  return count;
}

// Of a heading's rows, the one that names the most columns, if it names all but perhaps the first.
const Row* find_names(Rows headings, size_t width) {
  const auto named = [&](const Row& row) {
    return row.cells.size() == width ? width - std::ranges::count(row.cells, "") : 0;
  };
  const auto best = std::ranges::max_element(headings, {}, named);
  return best != headings.end() && best->cells.size() == width ? &*best : nullptr;
}

bool names_an_index(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return name == "index" || name == "id" || name.starts_with("unnamed: ");
}

// Whether a column is a margin, or holds row labels or row numbers. `names` may be null.
bool holds_labels(Rows data, const Row* names, size_t column) {
  Cells cells;
  for (const Row& row : data) cells.emplace_back(row.at(column));
  const bool empty = std::ranges::all_of(cells, &std::string::empty);
  if (empty) return names == nullptr || names->at(column).empty();
  if (names != nullptr) {
    // pandas leaves its index without a name.
    const bool alone_unnamed =
        names->at(column).empty() && std::count(names->cells.begin() + column, names->cells.end(), "") == 1;
    if (alone_unnamed || names_an_index(names->cells[column])) return true;
  }
  if (count_numbers(cells) == 0) return cells.size() > 1;
  return counts_up(cells) && (cells.size() >= kConvincingRun || has_fractions(data));
}

// Whether the first row of `data` numbers the columns, as pandas does by default.
bool numbers_the_columns(Rows data) {
  const Row& first = data.front();
  const Rows others = data.subspan(1);
  if (others.empty()) return false;
  const bool corner = !is_number(first.cells.front());
  const auto names = std::span(first.cells).subspan(corner ? 1 : 0);
  const bool long_run = names.size() >= kConvincingRun;
  const bool fractions = has_fractions(others);
  const bool from_zero = counts_up(names) && names.front() == "0";
  if (from_zero && (corner || fractions)) return true;
  if (long_run && counts_up(names) && !rises(others.front().cells)) return true;
  // Text or nothing above row numbers cannot belong to a sample.
  if (corner && is_number(others.front().at(0))) return holds_labels(others, nullptr, 0);
  if (first.cells.front().empty()) return holds_labels(others, nullptr, 0) && !others.front().at(0).empty();
  const bool doubtful = (from_zero && names.size() > 2) || (long_run && fractions && rises(names));
  require(!doubtful,
          "row {}, from column {} on, could be column names or a sample: delete it if it is names, or else put a row "
          "of names above it",
          first.number, corner ? 2 : 1);
  return false;
}

}  // namespace

TableLayout find_layout(std::string_view text) {
  const std::vector<Line> lines = first_lines(text);
  TableLayout layout{.separator = find_separator(lines)};
  std::vector<Row> rows;
  for (const Line& line : lines) {
    Row row{line.row, {}};
    split_cells(line, layout.separator, row.cells);
    if (!row.cells.empty()) rows.push_back(std::move(row));
  }
  const size_t width = layout.end_column = usual_width(rows);
  size_t headings = count_headings(rows, width);
  const Row* names = find_names(Rows(rows).first(headings), width);
  if (names == nullptr && rows[headings].cells.size() == width && numbers_the_columns(Rows(rows).subspan(headings)))
    names = &rows[headings++];
  // A column that has a name must have values.
  if (names == nullptr && headings > 0 && layout.separator != ' ')
    layout.end_column = std::max(width, rows[headings - 1].cells.size());

  const Rows data = Rows(rows).subspan(headings);
  layout.first_row = data.front().number;
  layout.has_heading = headings > 0;
  constexpr size_t kMostLabelColumns = 16;
  while (layout.first_column < std::min(width - 1, kMostLabelColumns) && holds_labels(data, names, layout.first_column))
    ++layout.first_column;
  return layout;
}

}  // namespace ds2p
