#include <ds2p/report/page/table.h>

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

namespace ds2p::internal {
namespace {

using Line = std::vector<std::string>;

// Records with more fields than this get a column each instead of a row.
constexpr size_t kMostFieldsInRow = 5;

size_t letters(const std::string& text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0U) != 0x80U; });
}

std::string words(std::string key) {
  std::ranges::replace(key, '_', ' ');
  return key;
}

std::string shown(const Json& value) {
  if (value.is_null()) return "-";
  return value.is_number() ? brief(value.get<double>()) : plain_text(value);
}

Table table_of(const Json& records) {
  const bool turned = records.front().size() > kMostFieldsInRow;
  std::vector<Line> lines(turned ? 0 : records.size() + 1);
  for (const auto& field : records.front().items()) {
    Line line{words(field.key())};
    for (const Json& record : records) line.push_back(shown(record.at(field.key())));
    for (size_t i = 0; !turned && i < line.size(); ++i) lines[i].push_back(line[i]);
    if (turned) lines.push_back(line);
  }
  return {lines.front(), {lines.begin() + 1, lines.end()}};
}

}  // namespace

std::string Table::text() const {
  std::vector<Line> lines{columns};
  lines.insert(lines.end(), rows.begin(), rows.end());
  std::vector<size_t> widths(columns.size());
  for (const Line& line : lines) {
    for (size_t j = 0; j < line.size(); ++j) widths[j] = std::max(widths[j], letters(line[j]));
  }
  std::string table;
  for (const Line& line : lines) {
    for (size_t j = 0; j + 1 < line.size(); ++j) table += line[j] + std::string(widths[j] - letters(line[j]) + 2, ' ');
    table += line.back() + '\n';
  }
  return table;
}

std::string Table::csv() const {
  const auto joined = [](Line line) {
    std::ranges::transform(line, line.begin(), csv_cell);
    return fmt::format("{}\n", fmt::join(line, ","));
  };
  std::string table = joined(columns);
  for (const Line& row : rows) table += joined(row);
  return table;
}

std::string brief(double value) {
  if (std::isnan(value)) return {};
  const double size = std::abs(value);
  return size >= 100 && size < 1e7 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

std::string plain_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  const std::string text = compact(value);
  return value.is_array() && !value.empty() ? text.substr(1, text.size() - 2) : text;
}

std::string outline(const Json& object) {
  std::string text;
  for (const auto& item : object.items()) {
    const Json& value = item.value();
    if (value.empty()) continue;
    if (value.is_primitive() || (value.is_array() && value.front().is_number())) {
      text += fmt::format("{}: {}\n", words(item.key()), shown(value));
      continue;
    }
    text += fmt::format("\n== {} ==\n", words(item.key()));
    if (value.is_object()) {
      for (const auto& field : value.items()) text += fmt::format("{}: {}\n", words(field.key()), shown(field.value()));
    } else if (value.front().is_object()) {
      text += table_of(value).text();
    } else {
      for (const Json& line : value) text += shown(line) + '\n';
    }
  }
  return text;
}

std::string csv_cell(std::string cell) {
  const bool formula = cell.find_first_of("=+-@\t\r") == 0 && !Json::accept(cell);
  if (formula) cell.insert(0, "'");
  if (cell.find_first_of(",;\"\t\r\n") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace ds2p::internal
