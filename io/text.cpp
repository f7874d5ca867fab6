#include <ds2p/io/text.h>

#include <algorithm>

#include <fmt/ranges.h>
#include <glib.h>

#include <ds2p/core/options_json.h>
#include <ds2p/data/mapped_file.h>

namespace ds2p {

DecodedText::DecodedText(const std::filesystem::path& path) {
  const auto file = std::make_shared<at::Tensor>(map_file(path));
  storage_ = file;
  view_ = bytes_of(*file);
  if (view_.starts_with("\xEF\xBB\xBF")) view_.remove_prefix(3);
  if (!view_.starts_with("\xFF\xFE") && !view_.starts_with("\xFE\xFF")) return;
  gsize size = 0;
  char* text = g_convert(&view_.front(), std::ssize(view_), "UTF-8", "UTF-16", nullptr, &size, nullptr);
  require(text != nullptr, "{} begins as UTF-16 but is not, or is cut short: save it as UTF-8", path.string());
  storage_.reset(text, g_free);
  view_ = {text, size};
}

std::string valid_utf8(std::string_view text) {
  if (text.empty()) return {};
  return std::unique_ptr<char, decltype(&g_free)>(g_utf8_make_valid(&text.front(), std::ssize(text)), g_free).get();
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), g_ascii_tolower);
  return lower;
}

std::string some_of(std::span<const std::string> items) {
  constexpr size_t kShown = 8;
  if (items.size() < 2) return items.empty() ? "none" : items.front();
  const size_t listed = std::min(items.size() - 1, kShown);
  return fmt::format("{} and {}", fmt::join(items.first(listed), ", "),
                     listed + 1 == items.size() ? items.back() : fmt::format("{} more", items.size() - listed));
}

std::string listed(std::string_view noun, std::span<const std::string> items) {
  return fmt::format("{}{} {}", noun, items.size() > 1 ? "s" : "", some_of(items));
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string csv_cell(std::string cell) {
  const bool formula = cell.find_first_of("=+-@\t\r") == 0 && !Json::accept(cell);
  if (formula) cell.insert(0, "'");
  if (cell.find_first_of(",;\"\t\r\n") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace ds2p
