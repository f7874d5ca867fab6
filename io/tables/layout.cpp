#include <ds2p/io/tables/layout.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <regex>

#include <ds2p/core/layers.h>
#include <ds2p/io/tables/axis.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {
namespace {

using enum CellKind;

constexpr int64_t kSampleRows = 100;

struct Row {
  int64_t number;
  Names cells = {};
  std::vector<CellKind> kinds = {};  // Up to the last cell that is not empty.

  [[nodiscard]] size_t filled() const { return kinds.size(); }
  [[nodiscard]] CellKind kind(size_t column) const { return column < filled() ? kinds[column] : kEmpty; }
  [[nodiscard]] int64_t count(CellKind kind) const { return std::ranges::count(kinds, kind); }
  [[nodiscard]] bool is_marked() const { return marks_comment(cells.front()); }
};
using Rows = std::span<const Row>;

// So many lines that are not empty, or fewer once they pass so many bytes.
std::string_view first_lines(std::string_view text, int64_t lines, size_t bytes) {
  constexpr int64_t kLeastLines = 6;
  size_t end = 0;
  for (int64_t count = 0; count < lines && end < text.size() && (count < kLeastLines || end < bytes); ++count)
    end = whole_lines(text, std::min(text.find_first_not_of("\r\n", end), text.size())).size();
  return text.substr(0, end);
}

std::vector<Row> rows_of(std::string_view text, Dialect dialect, const ReadOptions& options, size_t most_cells) {
  std::vector<Row> rows;
  int64_t number = 0;
  split_rows(text, dialect, 1, /*end=*/true, [&](Cells cells) {
    Row row{++number};
    require(cells.size() <= kMaxWidth, "row {} has more than {} cells", number, kMaxWidth);
    for (const std::string_view cell : cells.first(std::min(cells.size(), most_cells)))
      row.kinds.push_back(kind_of(row.cells.emplace_back(trimmed(cell)), options.decimal));
    while (!row.kinds.empty() && row.kinds.back() == kEmpty) row.kinds.pop_back();
    if (row.filled() > 0) rows.push_back(std::move(row));
  });
  return rows;
}

// The width of the rows that hold the most numbers between them, and how many that is.
std::pair<size_t, int64_t> usual_width(Rows rows) {
  std::map<size_t, int64_t, std::greater<>> numbers{{0, 0}};
  for (const Row& row : rows) numbers[row.filled()] += row.count(kNumber) + row.count(kGarbled);
  return *std::ranges::max_element(numbers, {}, [](const auto& entry) { return entry.second; });
}

// The one that yields the most numbers. A comma may be a decimal mark, and any title has spaces, so those two must
// win by a margin. Among words, a quote is more often a word than the start of one.
Dialect find_dialect(std::string_view sample, const ReadOptions& options) {
  constexpr size_t kMostCells = 64;
  constexpr std::array<Dialect, 7> kDialects{{{'\t'}, {'\t', false}, {';'}, {'|'}, {','}, {' ', false}, {' '}}};
  std::array<int64_t, kDialects.size()> scores{};
  std::ranges::transform(kDialects, scores.begin(), [&](Dialect dialect) {
    const std::vector<Row> rows = rows_of(sample, dialect, options, kMostCells);
    int64_t numbers = usual_width(rows).second;
    for (const Row& row : rows) numbers -= row.count(kGarbled) * (row.count(kNumber) > 0 || row.filled() == 1 ? 2 : 0);
    return numbers * (4 - int{dialect.separator == ','} - 2 * int{dialect.separator == ' '});
  });
  return kDialects.at(std::ranges::max_element(scores) - scores.begin());
}

bool holds_text(Rows rows, size_t column) {
  const auto count = [&](CellKind kind) {
    return std::ranges::count(rows, kind, [&](const Row& row) { return row.kind(column); });
  };
  return count(kWord) > count(kNumber) + count(kGarbled);
}

class Judge {
 public:
  Judge(std::vector<Row> rows, Dialect dialect, const ReadOptions& options)
      : rows_(std::move(rows)), options_(options), layout_{dialect}, width_(usual_width(rows_).first) {
    // Any heading is in the first half.
    std::ranges::copy_if(rows_, std::back_inserter(typical_), [&](const Row& row) {
      return row.filled() == width_ && row.count(kNumber) + row.count(kGarbled) > 0;
    });
    require(!typical_.empty(), "its first {} rows hold no numbers: save it as plain text, with a sample in each row",
            kSampleRows);
    if (typical_.size() > 3) typical_.erase(typical_.begin(), typical_.begin() + std::ssize(typical_) / 2 - 1);
    for (size_t column = 0; column < width_; ++column) {
      if (!holds_text(typical_, column) && typical_.back().kind(column) != kEmpty) numeric_.push_back(column);
    }
    require(!numeric_.empty(), "it has no numbers but in columns of text: save it with a number for each feature");
    layout_.usual_cells = typical_.back().cells.size();
  }

  TableLayout judge() {
    const auto is_given = [&](const Row& row) { return row.number <= options_.header_rows; };
    const size_t count = options_.header_rows ? std::ranges::count_if(rows_, is_given) : count_headings();
    require(count < rows_.size(), "it has no numbers below its heading: give the rows of that with --header-rows");
    const Rows data = Rows(rows_).subspan(count);
    layout_.first_row = data.front().number;
    layout_.has_heading = count > 0;
    Names names = find_names(Rows(rows_).first(count), data);
    const bool named = !names.empty();
    names.resize(std::max(width_, names.size()));
    for (size_t column = 0; column < names.size(); ++column) {
      const bool empty = std::ranges::all_of(data, [&](const Row& row) { return row.kind(column) == kEmpty; });
      Column& added = layout_.columns.emplace_back(valid_utf8(names[column]));
      if (holds_text(data, column)) added.holds = Column::Holds::kLabels;
      if (empty && added.name.empty()) added.holds = Column::Holds::kNothing;
    }
    mark_index_columns(data, named);
    return layout_;
  }

 private:
  [[nodiscard]] std::vector<double> numbers_in(const Row& row) const {
    std::vector<double> values;
    for (const size_t column : numeric_) {
      if (row.kind(column) == kNumber) values.push_back(parse_number(row.cells[column], options_.decimal).value_or(0));
    }
    return values;
  }

  [[nodiscard]] std::vector<double> numbers_down(Rows rows, size_t column) const {
    std::vector<double> values;
    for (const Row& row : rows) {
      if (row.kind(column) == kNumber) values.push_back(parse_number(row.cells[column], options_.decimal).value_or(0));
    }
    return values;
  }

  // Whether the numbers of a row are names, such as wavelengths or years.
  [[nodiscard]] bool names_by_numbers(const Row& row, Rows below) const {
    if (below.empty()) return false;
    const CellKind corner = row.kind(numeric_.front());
    // Text or nothing above labels or row numbers cannot belong to a sample.
    if (row.kind(0) == kEmpty && below.front().kind(0) == kWord) return true;
    const std::vector<std::vector<double>> fractions{{0.5}};
    if (corner != kNumber && counts_lines(numbers_down(below, numeric_.front()), fractions)) return true;
    std::vector<std::vector<double>> others;
    for (const Row& other : typical_) {
      if (other.number > row.number) others.push_back(numbers_in(other));
    }
    const IsAxis axis = judge_axis(numbers_in(row), others, corner == kWord || corner == kEmpty);
    require(
        axis != IsAxis::kMaybe,
        "row {} could be column names or a sample: pass --header-rows {} if it is names, or --header-rows {} if not",
        row.number, row.number, row.number - 1);
    return axis == IsAxis::kYes;
  }

  // Column names end the heading, so anything may stand above them. Otherwise a heading is text, a "name, value" pair,
  // or the count of rows and columns that word vectors begin with.
  [[nodiscard]] size_t count_headings() const {
    size_t count = 0;
    bool named = false;
    for (size_t i = 0; i < rows_.size(); ++i) {
      const Row& row = rows_[i];
      const auto under_numbers = [&](CellKind kind) {
        return std::ranges::count(numeric_, kind, [&](size_t column) { return row.kind(column); });
      };
      const int64_t words = under_numbers(kWord);
      const bool spans = row.filled() > numeric_.back();
      const bool text = words > under_numbers(kNumber) || (!named && under_numbers(kEmpty) == std::ssize(numeric_));
      const bool pair = !named && !spans && row.kind(0) == kWord && row.count(kNumber) == 1;
      const bool counts = i == 0 && numeric_.front() == 1 && row.filled() == 2 && row.kind(0) == kNumber &&
                          row.cells[1] == std::to_string(numeric_.size());
      if (text || pair || counts) {
        if (spans || count == i) count = i + 1;
        named = named || spans;
      } else if (spans && !row.is_marked()) {
        if (names_by_numbers(row, Rows(rows_).subspan(i + 1))) count = i + 1;
        if (count <= i && words == 0) break;
      }
    }
    return count;
  }

  // Of the heading's rows that fit the data, the first that names the most columns.
  [[nodiscard]] Names find_names(Rows headings, Rows data) const {
    const bool spaced = layout_.dialect.separator == ' ';
    const std::vector<double> first = numbers_down(data, 0);
    const bool indexed = holds_text(data, 0) || std::ranges::all_of(first, [](double x) { return x == std::floor(x); });
    Names best;
    int64_t best_score = std::ssize(numeric_) / 2;
    for (const Row& row : headings) {
      Names names(row.cells.begin(), row.cells.begin() + row.filled());
      if (spaced && names.front() == "#" && names.size() > width_) names.erase(names.begin());
      if (names.front().starts_with("# ")) names.front().erase(0, 2);
      // R writes no name above its row names.
      if (indexed && row.cells.size() + 1 == layout_.usual_cells && row.count(kNumber) == 0 && names.size() > 1)
        names.insert(names.begin(), "");
      const bool fits =
          names.size() == width_ || row.cells.size() == layout_.usual_cells ||
          (names.size() > width_ && !spaced && !row.is_marked() && &row == &headings.back() && best.empty());
      const int64_t score = std::ssize(names) - std::ranges::count(names, "") - int{row.is_marked()};
      if (!fits || score <= best_score) continue;
      best = names;
      best_score = score;
    }
    return best;
  }

  // Leading columns of numbers that only say which row it is.
  void mark_index_columns(Rows data, bool named) {
    constexpr size_t kMostCompared = 16;
    static const std::regex axis_name("(time|date|year|wave|freq).{0,30}", std::regex::icase);
    std::vector<Column>& columns = layout_.columns;
    const auto first_named = std::ranges::find_if_not(columns, &std::string::empty, &Column::name) - columns.begin();
    for (size_t column = 0; column < std::min(width_ - 1, kMostCompared); ++column) {
      if (columns[column].holds != Column::Holds::kNumbers) continue;
      const std::vector<double> line = numbers_down(data, column);
      std::vector<std::vector<double>> others;
      for (size_t other = column + 1; other < std::min(width_, column + kMostCompared); ++other)
        others.push_back(numbers_down(data, other));
      const bool transposed = options_.transpose.value_or(false);
      const IsAxis axis = judge_axis(line, others, std::regex_match(columns[column].name, axis_name));
      layout_.begins_with_axis = axis != IsAxis::kNo;
      // pandas leaves its index without a name.
      const bool index = (named && std::cmp_less(column, first_named)) || counts_lines(line, others) ||
                         (axis == IsAxis::kYes && (transposed || std::regex_match(columns[column].name, axis_name)));
      require(index || !transposed || axis == IsAxis::kNo || options_.picks_columns(),
              "column {0} could be a sample, or say where each value was measured: pass --drop-columns {0} to leave it "
              "out, or list the samples with --columns",
              column + 1);
      if (!index) break;
      columns[column].holds = Column::Holds::kLabels;
      if (layout_.begins_with_axis && !columns[column].name.empty()) break;
    }
  }

  std::vector<Row> rows_;
  const ReadOptions& options_;
  TableLayout layout_;
  size_t width_;
  std::vector<Row> typical_;
  std::vector<size_t> numeric_;  // The columns in which those hold numbers.
};

}  // namespace

TableLayout find_layout(std::string_view text, const ReadOptions& options) {
  constexpr size_t kSampleBytes = 1 << 21;
  const std::string_view heading = first_lines(text, options.header_rows.value_or(0), text.size());
  const std::string_view sample =
      text.substr(0, heading.size() + first_lines(text.substr(heading.size()), kSampleRows, kSampleBytes).size());
  require(std::cmp_less(100 * std::ranges::count(sample, '\0'), sample.size() + 100),
          "it is not text: export it as CSV");
  const Dialect dialect = find_dialect(sample, options);
  return Judge(rows_of(sample, dialect, options, kMaxWidth), dialect, options).judge();
}

}  // namespace ds2p::internal
