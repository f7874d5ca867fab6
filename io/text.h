/// Text from users' files, and text about them.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace ds2p::internal {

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

}  // namespace ds2p::internal
