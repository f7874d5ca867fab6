/// Images as float32 [height, width, channels], with black at 0 and white at 1, through libvips.
#pragma once

#include <filesystem>
#include <string>

#include <ATen/core/Tensor.h>

namespace ds2p {

/// Whether the extension is that of an image format.
[[nodiscard]] bool is_image_path(const std::filesystem::path& path);

/// Upright, without alpha, and in three channels if `colour`, else in one.
[[nodiscard]] at::Tensor read_image(const std::filesystem::path& path, bool colour);

/// Writes 8 bits a channel, atomically, in the format of the extension.
void write_image(const std::filesystem::path& path, const at::Tensor& image);

/// The image as a PNG in a data: URL.
[[nodiscard]] std::string image_url(const at::Tensor& image);

}  // namespace ds2p
