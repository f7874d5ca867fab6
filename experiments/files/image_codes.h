/// What a codes file keeps of images, beside their patches' codes, so that decoding gives them back.
#pragma once

#include <filesystem>

#include <ds2p/io/images/image.h>
#include <ds2p/io/results/codes_file.h>

namespace ds2p::internal {

/// Adds the shape, type, alpha and gaps of a file's `pages`. `name` is its path within a folder, or empty.
void record_image_file(CodesSpool& spool, std::span<const Image> pages, const std::filesystem::path& name);

[[nodiscard]] bool is_of_images(const CodesFile& file);

/// Puts the images of a codes file together again, one file after another.
class ImageDecoder {
 public:
  /// `patches` are the decoded codes, of `side` × `side` pixels.
  ImageDecoder(const CodesFile& file, Source patches, int64_t side);

  /// Empty for a single file.
  [[nodiscard]] const std::vector<std::filesystem::path>& names() const { return names_; }
  /// The pages of the next file. Unless `rounded` to their type, they are shades from 0 to 1, with NaN for no data.
  [[nodiscard]] std::vector<Image> next_file(bool rounded);

 private:
  [[nodiscard]] Image next_page(bool rounded);
  [[nodiscard]] at::Tensor next_plane(int64_t height, int64_t width);

  Source patches_;
  int64_t side_;
  int64_t channels_;
  std::map<std::string, at::Tensor> rest_;  // Of each extra array.
  std::vector<std::filesystem::path> names_;
  int64_t row_ = 0;
};

}  // namespace ds2p::internal
