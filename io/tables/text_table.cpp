#include <ds2p/io/tables/text_table.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/text/wording.h>
#include <ds2p/io/rows/spool.h>
#include <ds2p/io/tables/layout.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {
namespace {

std::string quote_cell(int64_t row, size_t column, std::string_view cell) {
  constexpr size_t kShownBytes = 40;
  return fmt::format("row {}, column {} holds {:?}", row, column + 1, cell.substr(0, kShownBytes));
}

bool skip(std::string_view& text, char letter) {
  if (!text.starts_with(letter)) return false;
  text.remove_prefix(1);
  return true;
}

void skip_spaces(std::string_view& text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
}

// What the cells so far say of their points and commas.
struct Marks {
  char mark = 0;
  std::string first = {};
  bool could_group = true;  // Every number is under 1000 or looks like 1.234.
  bool any_unmarked = false;

  void see(int64_t row, size_t column, std::string_view cell) {
    const size_t place =
        std::ranges::find_if(cell, [](char sign) { return sign == '.' || sign == ','; }) - cell.begin();
    if (place < cell.size() && cell[place] != mark) {
      require(mark == 0, "{}, but {}: pass --decimal point or --decimal comma if the other mark groups thousands",
              quote_cell(row, column, cell), first);
      mark = cell[place];
      first = quote_cell(row, column, cell);
    }
    if (!could_group) return;
    const size_t sign = cell.front() == '+' || cell.front() == '-' ? 1 : 0;
    any_unmarked = any_unmarked || place == cell.size();
    could_group =
        place - sign <= 3 && (place == cell.size() || (place > sign && cell[sign] != '0' && cell.size() == place + 4 &&
                                                       cell.find_first_of("eE") > cell.size()));
  }
};

// Some rows of the table.
struct Part {
  int64_t row;  // The last one that was read.
  Marks marks;
  RowLabels labels;
  std::vector<double> values = {};
  std::vector<int64_t> skipped = {};
  size_t bytes = 0;
};

class TableReader {
 public:
  TableReader(std::string_view text, const ReadOptions& options)
      : text_(text),
        decimal_(options.decimal),
        layout_(find_layout(text, options)),
        choice_(choose_columns(layout_.columns, options)),
        roles_(layout_.columns.size()),
        plain_(std::ranges::is_sorted(choice_.features) &&
               (decimal_ != Decimal::kComma || layout_.dialect.separator != ',')),
        all_{0, {}, RowLabels(choice_.label_names)} {
    for (const size_t column : choice_.features) roles_[column] = Role::kFeature;
    for (const size_t column : choice_.labels) roles_[column] = Role::kLabel;
  }

  FileArray read() {
    constexpr size_t kPieceBytes = 1 << 16;
    std::vector<std::string_view> pieces;
    for (std::string_view rest = text_; !rest.empty(); rest.remove_prefix(pieces.back().size()))
      pieces.push_back(whole_lines(rest, kPieceBytes));
    // Threads read pieces as if a row of data began with each. One for which that, or anything else, turns out wrong is
    // read again in its turn, which also gives a fault the right row.
    const auto guess = [&](const Block& block, int /*worker*/) -> std::pair<std::string_view, std::optional<Part>> {
      try {
        const std::string_view piece = pieces[block.index];
        Part part = new_part(piece, layout_.first_row, {});
        if (plain_ && read_plain(piece, part)) return {piece, std::move(part)};
        return {piece, read_part(piece, layout_.first_row, {})};
      } catch (const InputError&) {
        return {pieces[block.index], std::nullopt};
      }
    };
    reduce_blocks(std::ssize(pieces), 1, guess, [&](const auto& guessed) { take(guessed.first, guessed.second); });
    require(
        all_.marks.mark == 0 || !all_.marks.could_group || !all_.marks.any_unmarked,
        "{}, where '{}' could mark decimals or thousands: say which mark is the decimal one, with --decimal point or "
        "--decimal comma",
        all_.marks.first, all_.marks.mark);
    return finish();
  }

 private:
  enum class Role : uint8_t { kNone, kFeature, kLabel };

  void take(std::string_view piece, const std::optional<Part>& guessed) {
    constexpr size_t kMaxQuotedBytes = 1 << 20;
    const std::string_view text(text_.begin() + all_.bytes, piece.end());
    require(text.size() - piece.size() < kMaxQuotedBytes, "a quote opens in row {} and never closes", all_.row + 1);
    const bool sound = guessed && text.size() == piece.size() && all_.row >= layout_.first_row &&
                       (guessed->marks.mark == 0 || guessed->marks.mark == all_.marks.mark);
    std::optional<Part> again;
    const Part& part = sound ? *guessed : again.emplace(read_part(text, all_.row, all_.marks));
    const int64_t shift = sound ? all_.row - layout_.first_row : 0;
    for (const int64_t row : part.skipped) all_.skipped.push_back(row + shift);
    all_.row = part.row + shift;
    all_.bytes += part.bytes;
    if (!sound) all_.marks = part.marks;
    all_.marks.could_group = all_.marks.could_group && part.marks.could_group;
    all_.marks.any_unmarked = all_.marks.any_unmarked || part.marks.any_unmarked;
    all_.labels.append(part.labels, part.labels.rows());
    spool_.append({reinterpret_cast<const char*>(part.values.data()), part.values.size() * sizeof(double)});
  }

  [[nodiscard]] Part new_part(std::string_view text, int64_t rows_before, const Marks& marks) const {
    Part part{rows_before, marks, RowLabels(choice_.label_names), {}, {}, text.size()};
    part.values.reserve(text.size() / 2);
    return part;
  }

  [[nodiscard]] char mark_in(const Part& part) const {
    return decimal_ == Decimal::kComma || part.marks.mark == ',' ? ',' : '.';
  }
  [[nodiscard]] bool marks_matter(const Part& part) const {
    return !decimal_ && (part.marks.mark == 0 || part.marks.could_group);
  }

  // A number ends by itself, so full rows with no quotes need no splitting, which takes as long as reading them does.
  // False at the first thing that is otherwise.
  bool read_plain(std::string_view text, Part& part) const {
    for (; !text.empty(); ++part.row) {
      for (size_t column = 0; column < roles_.size(); ++column) {
        if ((column > 0 && !skip(text, layout_.dialect.separator)) || !take_plain_cell(text, column, part))
          return false;
      }
      skip_spaces(text);
      if (const bool returned = skip(text, '\r'); !skip(text, '\n') && !returned) return false;
    }
    return true;
  }

  bool take_plain_cell(std::string_view& text, size_t column, Part& part) const {
    const char separator = layout_.dialect.separator;
    skip_spaces(text);
    const char* begin = text.begin();
    if (roles_[column] == Role::kFeature) {
      if (!std::isfinite(part.values.emplace_back(take_number(text, separator == ',' ? '.' : mark_in(part)))))
        return false;
      if (marks_matter(part)) part.marks.see(part.row, column, {begin, text.begin()});
      return true;
    }
    const auto ends = [&](unsigned char letter) {
      return letter == '"' || letter < ' ' || std::cmp_equal(letter, int{separator});
    };
    text = {std::ranges::find_if(text, ends), text.end()};
    if (roles_[column] == Role::kLabel) part.labels.add(trimmed({begin, text.begin()}));
    return true;
  }

  [[nodiscard]] Part read_part(std::string_view text, int64_t rows_before, const Marks& marks) const {
    Part part = new_part(text, rows_before, marks);
    part.bytes = split_rows(text, layout_.dialect, layout_.usual_cells, text.end() == text_.end(), [&](Cells cells) {
      if (++part.row >= layout_.first_row) read_row(cells, part);
    });
    return part;
  }

  static std::string_view cell_at(Cells cells, size_t column) {
    return column < cells.size() ? trimmed(cells[column]) : "";
  }

  // A comment, a footnote, or nothing at all.
  [[nodiscard]] bool is_no_sample(Cells cells) const {
    const auto is_empty = [&](size_t column) {
      return cell_at(cells, column).empty() || (column == 0 && kind_of(cell_at(cells, 0), decimal_) == CellKind::kWord);
    };
    const auto is_number = [&](size_t column) { return parse_number(cell_at(cells, column), decimal_).has_value(); };
    return std::ranges::all_of(choice_.features, is_empty) ||
           (marks_comment(cell_at(cells, 0)) && !std::ranges::all_of(choice_.features, is_number) &&
            kind_of(cell_at(cells, 0), decimal_) != CellKind::kMissing);
  }

  // A stray quote would swallow rows up to the next.
  void check_quote(int64_t row, size_t column, std::string_view cell) const {
    if (std::ranges::none_of(cell, [](char letter) { return letter == '\n' || letter == '\r'; })) return;
    require(std::cmp_less(std::ranges::count(cell, layout_.dialect.separator), layout_.columns.size() - 1),
            "{}, where a quote opens and does not close on its line: remove it", quote_cell(row, column, cell));
  }

  void read_row(Cells cells, Part& part) const {
    const auto plainly = [&, mark = mark_in(part)](size_t column) {
      return column < cells.size() ? plain_number(cells[column], mark) : NAN;
    };
    if ((std::isnan(plainly(choice_.features.back())) || marks_comment(cells.front())) && is_no_sample(cells)) {
      for (size_t column = 0; column < cells.size(); ++column) check_quote(part.row, column, cells[column]);
      part.skipped.push_back(part.row);
      return;
    }
    for (size_t column = 0; column < roles_.size(); ++column) {
      if (roles_[column] != Role::kFeature) check_quote(part.row, column, cell_at(cells, column));
    }
    for (size_t column = layout_.columns.size(); column < cells.size(); ++column) {
      if (cell_at(cells, column).empty()) continue;
      refuse("{}, but the other rows end at column {}: remove it, or fill that column in every row",
             quote_cell(part.row, column, cells[column]), layout_.columns.size());
    }
    for (const size_t column : choice_.features) {
      double value = plainly(column);
      if (!std::isfinite(value)) {
        value = read_cell(column, cell_at(cells, column), part);
      } else if (marks_matter(part)) {
        part.marks.see(part.row, column, cells[column]);
      }
      part.values.push_back(value);
    }
    for (const size_t column : choice_.labels) part.labels.add(cell_at(cells, column));
  }

  double read_cell(size_t column, std::string_view cell, Part& part) const {
    const double value = parse_number(cell, decimal_).value_or(NAN);
    if (!std::isfinite(value)) refuse_cell(part.row, column, cell);
    if (!decimal_) part.marks.see(part.row, column, cell);
    return value;
  }

  [[noreturn]] void refuse_cell(int64_t row, size_t column, std::string_view cell) const {
    const auto fits = [&](Decimal decimal) { return kind_of(cell, decimal) == CellKind::kNumber; };
    if (!decimal_ && (fits(Decimal::kPoint) || fits(Decimal::kComma))) {
      refuse("{}, with a mark between its thousands: pass --decimal {}", quote_cell(row, column, cell),
             fits(Decimal::kPoint) ? "point" : "comma");
    }
    const std::string ways =
        fmt::format("remove the row, or pass --drop-columns {}{}", column + 1,
                    row == layout_.first_row ? fmt::format(" or, if the row is a heading, --header-rows {}", row) : "");
    require(!cell.empty(), "row {}, column {} is empty: fill it, {}", row, column + 1, ways);
    refuse("{}, which is not a plain finite number such as -1234.5: correct it, {}", quote_cell(row, column, cell),
           ways);
  }

  FileArray finish() {
    FileArray table{.names = choice_.feature_names, .begins_with_axis = layout_.begins_with_axis};
    at::Tensor values = spool_.values(at::kDouble).view({-1, std::ssize(choice_.features)});
    require(values.size(0) > 0, "it has no numbers below its heading: give the rows of that with --header-rows");
    if (layout_.has_heading) table.left_out.push_back(fmt::format("the heading above row {}", layout_.first_row));
    if (choice_.left_out) table.left_out.push_back(*choice_.left_out);
    // Those at the end move no sample.
    for (; !all_.skipped.empty() && all_.skipped.back() == all_.row; --all_.row) all_.skipped.pop_back();
    Names rows(all_.skipped.size());
    std::ranges::transform(all_.skipped, rows.begin(), [](int64_t row) { return std::to_string(row); });
    if (!rows.empty()) table.left_out.push_back(listed("the empty or comment row", rows));
    const std::string last = all_.labels.rows() > 1 ? lower_case(all_.labels.at(values.size(0) - 1, 0)) : "";
    if (layout_.dialect.separator != ' ' &&
        (last == "total" || last == "totals" || last == "grand total" || last == "sum")) {
      table.left_out.push_back(fmt::format("the total in row {}", all_.row));
      values = values.slice(0, 0, -1);
      all_.labels.drop_last_row();
    }
    table.dense = {values};
    table.labels = std::move(all_.labels);
    return table;
  }

  std::string_view text_;
  std::optional<Decimal> decimal_;
  TableLayout layout_;
  ColumnChoice choice_;
  std::vector<Role> roles_;
  bool plain_;  // Whether `read_plain` may be tried.
  Part all_;
  Spool spool_;
};

}  // namespace

FileArray parse_table(std::string_view text, const ReadOptions& options) { return TableReader(text, options).read(); }

}  // namespace ds2p::internal
