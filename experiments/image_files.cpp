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

at::Tensor open_mask(const fs::path& mask, const fs::path& image_path, const Image& image) {
  fs::path file = mask;
  if (fs::is_directory(mask)) {
    const std::vector<fs::path> files = data_files(mask);
    const auto found = std::ranges::find(files, image_path.stem(), &fs::path::stem);
    require(found != files.end(), "the folder {} has no mask named like {}", mask.string(), image_path.string());
    file = *found;
  }
  const at::Tensor marks = open_image(file).pixels;
  require(marks.size(0) == image.pixels.size(0) && marks.size(1) == image.pixels.size(1),
          "the mask {} has {} × {} pixels, but {} has {} × {}", file.string(), marks.size(1), marks.size(0),
          image_path.string(), image.pixels.size(1), image.pixels.size(0));
  return marks.to(at::kBool).any(2, /*keepdim=*/true);
}

std::vector<fs::path> places_in(const fs::path& folder, const std::vector<fs::path>& names, bool overwrite) {
  require(fs::is_directory(folder) || (!fs::exists(folder) && !is_image_path(folder) && !is_array_path(folder)),
          "the images come from a folder, so --out must be a folder too, not {}", folder.string());
  std::vector<fs::path> places;
  for (const fs::path& name : names) {
    const fs::path& place = places.emplace_back(folder / name.filename());
    require(overwrite || !fs::exists(place), "{} exists: choose another --out, or pass --overwrite", place.string());
  }
  return places;
}

}  // namespace ds2p
