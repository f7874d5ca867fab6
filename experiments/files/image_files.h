/// What the commands that read and write images share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <ds2p/data/model_file.h>
#include <ds2p/io/images/image.h>
#include <ds2p/io/results/outputs.h>

namespace ds2p::internal {

/// One mask for all images, or a folder of masks with the images' names.
class Masks {
 public:
  explicit Masks(std::filesystem::path path);
  /// For each page [height, width, 1] bool, true where the mask is painted. It has one page, or as many.
  [[nodiscard]] std::vector<at::Tensor> of(const std::filesystem::path& image_path, std::span<const Image> pages) const;

 private:
  [[nodiscard]] std::filesystem::path file_for(const std::filesystem::path& image_path) const;

  std::filesystem::path path_;
  std::multimap<std::filesystem::path, std::filesystem::path> by_stem_;
};

/// For writing `images`, which are relative paths, into `folder`.
[[nodiscard]] FolderPlan plan_for_images(const std::filesystem::path& folder, const Paths& images, Paths inputs,
                                         bool overwrite);

}  // namespace ds2p::internal
