#include <ds2p/io/tables/cells.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <regex>

#include <glib.h>

#include <ds2p/io/text.h>

namespace ds2p::internal {
namespace {

constexpr size_t kMaxLineBytes = size_t{1} << 26U;
constexpr size_t kMaxNumberBytes = 64;

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }
bool ends_line(char letter) { return letter == '\n' || letter == '\r'; }

// With no blank at either end of a line, and one space for any run of them.
std::string singly_spaced(std::string_view text) {
  std::string spaced(text.size(), ' ');
  size_t size = 0;
  char last = '\n';
  for (const char letter : text) {
    if (static_cast<unsigned char>(letter) <= ' ') [[unlikely]] {
      if (is_blank(letter) && (last == ' ' || ends_line(last))) continue;
      if (ends_line(letter) && last == ' ') --size;
    }
    spaced[size++] = last = letter == '\t' ? ' ' : letter;
  }
  spaced.resize(size);
  return spaced;
}

// With no plus in front, and ASCII for the minus and the spaces that typography has.
std::string plainly_signed(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  std::string plain(cell);
  for (const auto& [fancy, simple] : {std::pair("\u2212", "-"), {"\u00a0", "'"}, {"\u202f", "'"}, {"\u2019", "'"}}) {
    for (size_t place = 0; (place = plain.find(fancy, place)) != std::string::npos;)
      plain.replace(place, std::strlen(fancy), simple);
  }
  return plain;
}

}  // namespace

std::string_view whole_lines(std::string_view text, size_t bytes) {
  const std::string_view reach = text.substr(0, bytes + kMaxLineBytes);
  const size_t end = std::ranges::find_if(reach.substr(std::min(bytes, reach.size())), ends_line) - reach.begin();
  require(end < bytes + kMaxLineBytes, "it has a line longer than the limit of {} bytes", kMaxLineBytes);
  return text.substr(0, end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
}

size_t split_rows(std::string_view text, Dialect dialect, size_t width, bool end,
                  const std::function<void(Cells)>& take) {
  if (dialect.separator != ' ') return arrow_module().split_rows(text, dialect, width, end, take);
  arrow_module().split_rows(singly_spaced(text), dialect, width, /*end=*/true, take);
  return text.size();
}

std::string_view trimmed(std::string_view cell) {
  while (!cell.empty() && is_blank(cell.front())) cell.remove_prefix(1);
  while (!cell.empty() && is_blank(cell.back())) cell.remove_suffix(1);
  return cell.size() > 2 && cell.front() == '"' && cell.back() == '"' ? cell.substr(1, cell.size() - 2) : cell;
}

std::optional<double> parse_number(std::string_view cell, std::optional<Decimal> decimal) {
  const auto number_in = [&](std::string_view text) {
    const double value = plain_number(text, decimal == Decimal::kComma ? ',' : '.');
    return std::isnan(value) && !decimal ? plain_number(text, ',') : value;
  };
  if (const double value = number_in(cell); !std::isnan(value)) return value;
  if (cell.size() > kMaxNumberBytes) return std::nullopt;
  std::string plain = plainly_signed(cell);
  if (lower_case(plain) == "nan") return NAN;
  static const std::regex grouped(R"(-?[1-9]\d{0,2}([.,' ])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?)");
  if (std::smatch match; plain.size() > 4 && std::regex_match(plain, match, grouped)) {
    const char group = *match[1].first;
    if (group == '\'' || (decimal && group != (decimal == Decimal::kComma ? ',' : '.'))) std::erase(plain, group);
  }
  const double value = number_in(plain);
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

CellKind kind_of(std::string_view cell, std::optional<Decimal> decimal) {
  if (cell.empty()) return CellKind::kEmpty;
  if (const auto value = parse_number(cell, decimal))
    return std::isfinite(*value) ? CellKind::kNumber : CellKind::kMissing;
  const auto matches = [text = valid_utf8(cell.substr(0, kMaxNumberBytes))](const GRegex* pattern) {
    return g_regex_match(pattern, text.c_str(), G_REGEX_MATCH_DEFAULT, nullptr) != 0;
  };
  const auto compiled = [](const char* pattern) {
    return g_regex_new(pattern, G_REGEX_CASELESS, G_REGEX_MATCH_DEFAULT, nullptr);
  };
  static const GRegex* missing = compiled(R"(^(#?n/?a|<na>|null|none|missing|[-.?]+|#[a-z/0]+[!?])$)");
  static const GRegex* no_letters = compiled(R"(^(?=.*\d)(\P{L}|(?<=\d)[de](?=[-+]?\d))+$)");
  static const GRegex* date_or_code = compiled(R"([/:_#]|\d-|^\d\d?\.\d\d?\.\d\d)");
  if (matches(missing)) return CellKind::kMissing;
  return matches(no_letters) && !matches(date_or_code) ? CellKind::kGarbled : CellKind::kWord;
}

}  // namespace ds2p::internal
