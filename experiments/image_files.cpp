#include <ds2p/experiments/image_files.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/core/files.h>
#include <ds2p/io/inputs.h>

namespace ds2p {

namespace fs = std::filesystem;

int64_t patch_size(const SavedModel& saved) {
  const int64_t features = saved.model.features();
  const int64_t size = saved.preprocessing.options.patch.value_or(std::llround(std::sqrt(features)));
  require(size * size * saved.preprocessing.options.channels() == features,
          "the model's {} features are not a square patch, so it cannot code an image", features);
  return size;
}

Masks::Masks(fs::path path) : path_(std::move(path)) {
  if (!fs::is_directory(path_)) return;
  for (const fs::path& file : data_files(path_)) by_stem_.emplace(file.stem(), file);
}

at::Tensor Masks::of(const fs::path& image_path, const Image& image) const {
  fs::path file = path_;
  if (!by_stem_.empty()) {
    const size_t count = by_stem_.count(image_path.stem());
    require(count > 0, "the folder {} has no mask named like {}", path_.string(), image_path.string());
    file = count == 1 ? by_stem_.find(image_path.stem())->second : path_ / image_path.filename();
    require(fs::exists(file), "the folder {} has several masks named like {}: keep one", path_.string(),
            image_path.string());
  }
  const at::Tensor marks = open_image(file).pixels;
  require(marks.size(0) == image.pixels.size(0) && marks.size(1) == image.pixels.size(1),
          "the mask {} has {} × {} pixels, but {} has {} × {}", file.string(), marks.size(1), marks.size(0),
          image_path.string(), image.pixels.size(1), image.pixels.size(0));
  return marks.to(at::kBool).any(2, /*keepdim=*/true);
}

FolderPlan plan_for_images(const fs::path& folder, const Paths& images, Paths inputs, bool overwrite) {
  require(fs::is_directory(folder) || (!fs::exists(folder) && !is_image_path(folder) && !is_array_path(folder)),
          "the images come from a folder, so --out must be a folder too, not {}", folder.string());
  FolderPlan plan{folder, {}, std::move(inputs), overwrite ? Existing::kOverwrite : Existing::kRefuse};
  for (const fs::path& image : images) plan.files.push_back(image.filename());
  plan.check();
  return plan;
}

}  // namespace ds2p
