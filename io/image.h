/// Images as [height, width, channels], with one channel or three, through libvips.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <ATen/core/Tensor.h>

namespace ds2p {

/// An image, upright, in its file's own type and units.
struct Image {
  at::Tensor pixels;
  at::Tensor alpha = {};     ///< [height, width, 1] of the same type, if there is any.
  std::string profile = {};  ///< Its ICC colour profile, if it has one.

  /// Float32, with black at 0 and white at 1.
  [[nodiscard]] at::Tensor shades() const;
};

/// The value of white: 255 or 65,535 for 8 or 16 unsigned bits, and otherwise 1.
[[nodiscard]] double white_of(at::ScalarType depth);

/// `values` in the type `depth`, rounded and clipped if that holds whole numbers.
[[nodiscard]] at::Tensor to_depth(const at::Tensor& values, at::ScalarType depth);

/// Whether the extension is that of an image format.
[[nodiscard]] bool is_image_path(const std::filesystem::path& path);

/// With `colour`, in three channels or in one whatever the file holds. An array file [height, width] or
/// [height, width, 1 to 4 channels] is an image too, and is never converted.
[[nodiscard]] Image open_image(const std::filesystem::path& path, std::optional<bool> colour = std::nullopt);

/// What the format of `path` cannot hold of `image`, in words, or nothing. Refuses a format that ds2p does not write.
[[nodiscard]] std::optional<std::string> lost_in(const std::filesystem::path& path, const Image& image);

/// Writes atomically, in the format of the extension, which may be .npy. What that cannot hold is scaled or dropped.
void save_image(const std::filesystem::path& path, const Image& image);

/// Shades from 0 to 1 as a PNG in a data: URL.
[[nodiscard]] std::string image_url(const at::Tensor& shades);

}  // namespace ds2p
