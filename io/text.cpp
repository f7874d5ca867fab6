#include <ds2p/io/text.h>

#include <algorithm>

#include <glib.h>

#include <ds2p/core/error.h>
#include <ds2p/data/storage/mapped_file.h>

namespace ds2p::internal {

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

}  // namespace ds2p::internal
