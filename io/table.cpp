#include <ds2p/io/table.h>

#include <cmath>
#include <exception>
#include <memory>
#include <regex>
#include <span>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>
#include <glib.h>

#include <ds2p/core/error.h>
#include <ds2p/core/parallel.h>
#include <ds2p/data/mapped_file.h>
#include <ds2p/io/spool.h>
#include <ds2p/io/table_layout.h>
#include <ds2p/io/table_text.h>

namespace ds2p {
namespace {

constexpr size_t kShownBytes = 40;

std::string quote_cell(int64_t row, size_t column, std::string_view cell) {
  return fmt::format("row {}, column {} holds {:?}", row, column + 1, cell.substr(0, kShownBytes));
}

// Reads cells, and sees to it that their points and commas can only be decimal marks.
class NumberReader {
 public:
  explicit NumberReader(char separator) : separator_(separator) {}

  double read(int64_t row, size_t column, std::string_view cell) {
    require(!cell.empty(), "row {}, column {} is empty: fill it, or remove the row", row, column + 1);
    const double value = parse_number(cell).value_or(NAN);
    if (!std::isfinite(value)) {
      refuse("{}, which is not a plain finite number such as -1234.5: correct it, or remove its row or column",
             quote_cell(row, column, cell));
    }
    const auto* mark = std::ranges::find_if(cell, [](char letter) { return letter == '.' || letter == ','; });
    if (mark == cell.end()) {
      any_unmarked_ = true;
      return value;
    }
    if (*mark != mark_) note_mark(*mark, quote_cell(row, column, cell));
    static const std::regex grouped(R"([-+]?[1-9]\d{0,2}[.,]\d{3})");
    all_grouped_ = all_grouped_ && cell.size() < kShownBytes && std::regex_match(cell.begin(), cell.end(), grouped);
    return value;
  }

  // Takes in what a reader of the next rows has seen.
  void merge(const NumberReader& later) {
    if (later.mark_ != 0 && later.mark_ != mark_) note_mark(later.mark_, later.first_marked_);
    all_grouped_ = all_grouped_ && later.all_grouped_;
    any_unmarked_ = any_unmarked_ || later.any_unmarked_;
  }

  // 950 beside 1,234 may well be whole numbers. So may 950 beside 1.234 where semicolons are the custom.
  void check_marks() const {
    const bool may_group = mark_ == ',' || (mark_ == '.' && separator_ == ';');
    require(!(may_group && all_grouped_ && any_unmarked_),
            "{}, where '{}' could mark decimals or thousands: save it without thousands separators, or with a fourth "
            "decimal",
            first_marked_, mark_);
  }

 private:
  void note_mark(char mark, const std::string& cell) {
    require(mark_ == 0, "{}, but {}: use one decimal mark throughout, and no thousands separators", cell,
            first_marked_);
    mark_ = mark;
    first_marked_ = cell;
  }

  char separator_;
  char mark_ = 0;
  std::string first_marked_;
  bool all_grouped_ = true;
  bool any_unmarked_ = false;
};

std::string describe_left_out(const TableLayout& layout) {
  std::vector<std::string> parts;
  if (layout.has_heading) parts.push_back(fmt::format("the heading above row {}", layout.first_row));
  if (layout.first_column > 0) parts.push_back(fmt::format("the row labels before column {}", layout.first_column + 1));
  return fmt::to_string(fmt::join(parts, " and "));
}

// The numbers of some lines, up to the first fault in them.
struct Part {
  NumberReader numbers;
  std::vector<double> values = {};
  std::exception_ptr fault = nullptr;

  void read(std::span<const Line> lines, const TableLayout& layout) try {
    Cells cells;
    for (const Line& line : lines) {
      split_cells(line, layout.separator, cells);
      if (cells.empty()) continue;
      if (cells.size() > layout.end_column) {
        refuse("{}, but the other rows end at column {}: remove it, or fill that column in every row",
               quote_cell(line.row, cells.size() - 1, cells.back()), layout.end_column);
      }
      cells.resize(layout.end_column);
      for (size_t column = layout.first_column; column < layout.end_column; ++column)
        values.push_back(numbers.read(line.row, column, cells[column]));
    }
  } catch (const InputError&) {
    fault = std::current_exception();
  }
};

// Threads share a stretch of lines at a time. The parts are joined in order, so the fault that is named is the first.
ParsedTable parse_text(std::string_view text) {
  constexpr int64_t kPartCells = 1 << 14;
  constexpr int64_t kPartsInStretch = 64;
  const TableLayout layout = find_layout(text);
  const int64_t part_lines = ceil_div(kPartCells, static_cast<int64_t>(layout.end_column));
  NumberReader numbers(layout.separator);
  Spool spool;
  Lines lines(text);
  std::vector<Line> stretch;
  for (std::optional<Line> line = lines.next(); line; stretch.clear()) {
    for (; line && std::ssize(stretch) < kPartsInStretch * part_lines; line = lines.next()) {
      if (line->row >= layout.first_row) stretch.push_back(*line);
    }
    const auto read = [&, so_far = numbers](const Block& block, int /*worker*/) {
      Part part{so_far};
      part.read(std::span(stretch).subspan(block.begin, block.size()), layout);
      return part;
    };
    reduce_blocks(std::ssize(stretch), part_lines, read, [&](const Part& part) {
      numbers.merge(part.numbers);
      if (part.fault) std::rethrow_exception(part.fault);
      spool.append({reinterpret_cast<const char*>(part.values.data()), part.values.size() * sizeof(double)});
    });
  }
  numbers.check_marks();
  return {spool.values(at::kDouble).view({-1, static_cast<int64_t>(layout.end_column - layout.first_column)}),
          describe_left_out(layout)};
}

}  // namespace

// Numbers are ASCII, so of the usual encodings only UTF-16 needs decoding.
ParsedTable parse_table(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return parse_text(bytes.substr(3));
  if (!bytes.starts_with("\xFF\xFE") && !bytes.starts_with("\xFE\xFF")) return parse_text(bytes);
  gsize size = 0;
  const std::unique_ptr<char, decltype(&g_free)> text(
      g_convert(&bytes.front(), std::ssize(bytes), "UTF-8", "UTF-16", nullptr, &size, nullptr), g_free);
  require(text != nullptr, "it begins as UTF-16 but is not, or is cut short: save it as UTF-8");
  return parse_text({text.get(), size});
}

ParsedTable read_table(const std::filesystem::path& path) {
  const at::Tensor file = map_file(path);
  return in_context(path.string(), [&] { return parse_table(bytes_of(file)); });
}

}  // namespace ds2p
