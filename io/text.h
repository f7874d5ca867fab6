/// Text from users' files, and text about them.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace ds2p {

/// Hears of what was read from the user's files, and of what was left out.
using Note = std::function<void(const std::string&)>;

/// A file's text without its byte-order mark. UTF-16 becomes UTF-8, and anything else is mapped as it is.
class DecodedText {
 public:
  explicit DecodedText(const std::filesystem::path& path);
  [[nodiscard]] std::string_view view() const { return view_; }

 private:
  std::shared_ptr<const void> storage_;
  std::string_view view_;
};

/// With a replacement character for each byte that is not UTF-8.
[[nodiscard]] std::string valid_utf8(std::string_view text);
/// Of ASCII letters.
[[nodiscard]] std::string lower_case(std::string_view text);

/// "a, b and c", or for many "a, b, … h and 7 more".
[[nodiscard]] std::string some_of(std::span<const std::string> items);
/// "row 3" or "rows 3 and 7".
[[nodiscard]] std::string listed(std::string_view noun, std::span<const std::string> items);
/// "1 row" or "2 rows".
[[nodiscard]] std::string counted(int64_t count, std::string_view noun);

/// Quoted if it must be, and with a leading ' if a spreadsheet would run it as a formula.
[[nodiscard]] std::string csv_cell(std::string cell);

}  // namespace ds2p
