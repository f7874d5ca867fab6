/// The formats of photographs and drawings, through libvips: PNG, JPEG, BMP, WebP, PGM and PPM.
#pragma once

#include <string_view>

#include <ds2p/io/images/image_file.h>

namespace ds2p::internal {

struct PictureFormat {
  std::string_view extension;
  const char* saver;
  const char* options;
  bool sixteen_bits = false;
  bool alpha = false;
  bool profile = false;
  bool resolution = false;
  bool frames = false;

  [[nodiscard]] bool holds(at::ScalarType depth) const {
    return depth == at::kByte || (sixteen_bits && depth == at::kUInt16);
  }
};

/// Null if there is none.
[[nodiscard]] const PictureFormat* picture_format(std::string_view extension);

/// Goes by the first bytes, and refuses any other format.
[[nodiscard]] ImageFile read_picture(std::string_view bytes);
/// A page of a TIFF whose values must be turned into colours, such as a palette or CMYK. Counted from 0.
[[nodiscard]] Image render_tiff_page(const std::filesystem::path& path, int page);

void write_picture(const std::filesystem::path& path, const PictureFormat& format, std::span<const Image> pages);

/// [height, width, 3] -> [height, width, 1] of the same type.
[[nodiscard]] at::Tensor brightness_of(const at::Tensor& colours);

}  // namespace ds2p::internal
