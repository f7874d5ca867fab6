#pragma once

#include <ds2p/io/images/image_file.h>

namespace ds2p::internal::test {

inline Image open_image(const std::filesystem::path& path) { return open_image_file(path).pages.at(0); }
inline void save_image(const std::filesystem::path& path, const Image& image) { save_image_file(path, {&image, 1}); }

}  // namespace ds2p::internal::test
