/// What the commands that read and write images share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <ds2p/data/model_file.h>
#include <ds2p/io/image.h>

namespace ds2p {

/// The side of the model's atoms as patches. A model that was not trained on images may still have square grey ones.
[[nodiscard]] int64_t patch_size(const SavedModel& saved);

/// [height, width, 1] bool, true where any colour of the mask is non-zero. If `mask` is a folder, its file with the
/// stem of `image_path` is read.
[[nodiscard]] at::Tensor open_mask(const std::filesystem::path& mask, const std::filesystem::path& image_path,
                                   const Image& image);

/// Where files of these names go in `folder`. Refuses to replace any, unless `overwrite`.
[[nodiscard]] std::vector<std::filesystem::path> places_in(const std::filesystem::path& folder,
                                                           const std::vector<std::filesystem::path>& names,
                                                           bool overwrite);

}  // namespace ds2p
