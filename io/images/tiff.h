/// TIFF, through libtiff: every page and band, in its own type, with its tags.
#pragma once

#include <ds2p/io/images/image_file.h>

namespace ds2p::internal {

[[nodiscard]] ImageFile read_tiff(const std::filesystem::path& path);
void write_tiff(const std::filesystem::path& path, std::span<const Image> pages);

}  // namespace ds2p::internal
