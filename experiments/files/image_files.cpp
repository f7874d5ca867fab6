#include <ds2p/experiments/files/image_files.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include <ATen/ATen.h>

#include <ds2p/core/storage/files.h>
#include <ds2p/io/file_kinds.h>
#include <ds2p/io/folders.h>
#include <ds2p/io/images/image_file.h>

namespace ds2p::internal {

namespace fs = std::filesystem;

namespace {

// Non-zero, or above half where compression has left faint ripples. On a transparent layer only what shows
// counts, and if all of that is black, it is the paint.
at::Tensor painted(const Image& mask, bool lossy) {
  const at::Tensor strength = mask.pixels.to(at::kDouble).abs().amax(2, /*keepdim=*/true);
  at::Tensor marks = lossy ? strength > strength.max() / 2 : strength != 0;
  if (!mask.alpha.defined()) return marks;
  const at::Tensor opaque = mask.alpha.to(at::kBool);
  const at::Tensor both = marks & opaque;
  return opaque.all().item<bool>() || both.any().item<bool>() ? both : opaque;
}

}  // namespace

Masks::Masks(fs::path path) : path_(std::move(path)) {
  if (!fs::is_directory(path_)) return;
  for (const fs::path& file : data_files(path_)) by_stem_.emplace(file.stem(), file);
}

// Of those with the image's name, the one whose path ends most like the image's, with or without its extension.
fs::path Masks::file_for(const fs::path& image_path) const {
  if (by_stem_.empty()) return path_;
  std::multimap<std::pair<int64_t, bool>, fs::path, std::greater<>> ranked;
  const auto [first, end] = by_stem_.equal_range(image_path.stem());
  for (const auto& [stem, file] : std::ranges::subrange(first, end)) {
    const fs::path own = file.parent_path();
    const fs::path other = image_path.parent_path();
    const auto backwards = own | std::views::reverse;
    const auto shared =
        std::ranges::distance(backwards.begin(), std::ranges::mismatch(backwards, other | std::views::reverse).in1);
    ranked.emplace(std::pair(shared, file.filename() == image_path.filename()), file);
  }
  require(!ranked.empty(), "the folder {} has no mask named like {}", path_.string(), image_path.string());
  require(ranked.count(ranked.begin()->first) == 1, "the folder {} has several masks named like {}: keep one",
          path_.string(), image_path.string());
  return ranked.begin()->second;
}

std::vector<at::Tensor> Masks::of(const fs::path& image_path, std::span<const Image> pages) const {
  const fs::path file = file_for(image_path);
  const ImageFile mask = open_image_file(file);
  require(mask.pages.size() == 1 || mask.pages.size() == pages.size(), "the mask {} has {} pages, but {} has {}",
          file.string(), mask.pages.size(), image_path.string(), pages.size());
  std::vector<at::Tensor> all;
  for (const Image& page : pages) {
    all.push_back(all.size() < mask.pages.size() ? painted(mask.pages[all.size()], mask.lossy) : all.front());
    const at::Tensor& marks = all.back();
    require(marks.size(0) == page.pixels.size(0) && marks.size(1) == page.pixels.size(1),
            "the mask {} has {} × {} pixels, but {} has {} × {}", file.string(), marks.size(1), marks.size(0),
            image_path.string(), page.pixels.size(1), page.pixels.size(0));
  }
  return all;
}

FolderPlan plan_for_images(const fs::path& folder, const Paths& images, Paths inputs, bool overwrite) {
  require(fs::is_directory(folder) || (!fs::exists(folder) && !is_image_path(folder) && !is_array_path(folder)),
          "the images come from a folder, so --out must be a folder too, not {}", folder.string());
  FolderPlan plan{folder, images, std::move(inputs), overwrite ? Existing::kOverwrite : Existing::kRefuse};

  plan.check();
  return plan;
}

}  // namespace ds2p::internal
