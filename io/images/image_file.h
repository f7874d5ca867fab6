/// Every page of an image file, in and out.
#pragma once

#include <filesystem>

#include <ds2p/io/images/image.h>

namespace ds2p::internal {

struct ImageFile {
  std::vector<Image> pages;
  std::vector<std::string> not_kept = {};  ///< What the file held that the pages do not, in words.
  bool lossy = false;

  /// "3 pages of 64 × 48 pixels in 5 bands", by the first page.
  [[nodiscard]] std::string in_words() const;
};

/// An array file [height, width] or [height, width, 1 to 4 channels] is an image too.
[[nodiscard]] ImageFile open_image_file(const std::filesystem::path& path);

/// The values that the format of `path` cannot hold, in words, or nothing. Refuses a format that ds2p does not write.
[[nodiscard]] std::optional<std::string> lost_in(const std::filesystem::path& path, std::span<const Image> pages);
/// Likewise what it cannot say about them. An empty `path` can say nothing.
[[nodiscard]] std::vector<std::string> tags_lost_in(const std::filesystem::path& path, const ImageFile& file);

/// Writes atomically, in the format of the extension, which may be .npy. A depth that it cannot hold is scaled, and
/// alpha dropped. Pages or bands that it cannot hold are refused.
void save_image_file(const std::filesystem::path& path, std::span<const Image> pages);

}  // namespace ds2p::internal
