/// What the commands that read and write images share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <ds2p/data/model_file.h>
#include <ds2p/io/image.h>
#include <ds2p/io/outputs.h>

namespace ds2p {

/// The side of the model's atoms as patches. A model that was not trained on images may still have square grey ones.
[[nodiscard]] int64_t patch_size(const SavedModel& saved);

/// One mask for all images, or a folder of masks with the images' names.
class Masks {
 public:
  explicit Masks(std::filesystem::path path);
  /// [height, width, 1] bool, true where any colour of the mask is non-zero.
  [[nodiscard]] at::Tensor of(const std::filesystem::path& image_path, const Image& image) const;

 private:
  std::filesystem::path path_;
  std::multimap<std::filesystem::path, std::filesystem::path> by_stem_;
};

/// For writing images of the same names as `images` into `folder`.
[[nodiscard]] FolderPlan plan_for_images(const std::filesystem::path& folder, const Paths& images, Paths inputs,
                                         bool overwrite);

}  // namespace ds2p
