/// The tags of a TIFF page that still hold once its values have changed.
#pragma once

#include <ds2p/io/images/image.h>

struct tiff;

namespace ds2p::internal {

/// Sets the tags and the no-data value of `image`, and returns the names of the tags that are not kept.
[[nodiscard]] std::vector<std::string> read_tags(tiff* file, Image& image);
void write_tags(tiff* file, const Image& image);

/// In words, each once.
[[nodiscard]] std::vector<std::string> names_of_tags(const std::vector<TiffTag>& tags);

}  // namespace ds2p::internal
