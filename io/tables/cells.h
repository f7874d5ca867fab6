/// A table's text as rows of cells, and what a cell holds.
#pragma once

#include <array>
#include <cmath>
#include <optional>

#include <fast_float/fast_float.h>

#include <ds2p/data/model_file.h>
#include <ds2p/io/tables/arrow_module.h>

namespace ds2p::internal {

/// Up to the first line end that leaves at least so many `bytes`.
[[nodiscard]] std::string_view whole_lines(std::string_view text, size_t bytes);

/// As `ArrowModule::split_rows`, where a space stands for any run of spaces and tabs.
size_t split_rows(std::string_view text, Dialect dialect, size_t width, bool end,
                  const std::function<void(Cells)>& take);

/// Without outer spaces or quotes.
[[nodiscard]] std::string_view trimmed(std::string_view cell);

/// Takes the number that `text` begins with, under this decimal `mark`, off it. NaN if there is none.
[[nodiscard, gnu::flatten]] inline double take_number(std::string_view& text, char mark) {
  // Signs come at random, so a branch on them would cost as much as the digits do.
  constexpr std::array kSigns{1.0, -1.0};
  constexpr fast_float::parse_options kComma(fast_float::chars_format::general, ',');
  const auto negative = static_cast<size_t>(text.starts_with('-'));
  double value = 0;
  const auto [end, error] = mark == '.'
                                ? fast_float::from_chars(text.begin() + negative, text.end(), value)
                                : fast_float::from_chars_advanced(text.begin() + negative, text.end(), value, kComma);
  text = {end, text.end()};
  return error == std::errc() && !std::signbit(value) ? kSigns[negative] * value : NAN;
}

/// The number that all of `cell` spells, or NaN.
[[nodiscard]] inline double plain_number(std::string_view cell, char mark) {
  const double value = take_number(cell, mark);
  return cell.empty() ? value : NAN;
}

/// Also as spreadsheets format them, and NaN and infinities count. With no `decimal`, either mark is one. With it, the
/// other may group thousands.
[[nodiscard]] std::optional<double> parse_number(std::string_view cell, std::optional<Decimal> decimal = std::nullopt);

enum class CellKind : uint8_t {
  kEmpty,
  kMissing,  ///< Such as "NA".
  kNumber,
  kGarbled,  ///< Meant as one, such as "$1,200" or "5%".
  kWord,
};
[[nodiscard]] CellKind kind_of(std::string_view cell, std::optional<Decimal> decimal);

/// Whether a row that begins with this cell may be a comment.
[[nodiscard]] inline bool marks_comment(std::string_view cell) {
  return cell.starts_with('#') || cell.starts_with('!') || cell.starts_with('%');
}

}  // namespace ds2p::internal
