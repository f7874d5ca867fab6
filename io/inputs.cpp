#include <ds2p/io/inputs.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/data/patches.h>
#include <ds2p/io/arrays/archive.h>
#include <ds2p/io/file_kinds.h>
#include <ds2p/io/folders.h>
#include <ds2p/io/images/image_file.h>
#include <ds2p/io/images/pictures.h>
#include <ds2p/io/results/run_folder.h>
#include <ds2p/io/rows/joined_rows.h>
#include <ds2p/io/rows/spool.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

// Each plane goes into one spool, to be cut on demand, unless its share of patches takes less room.
class PatchSpool {
 public:
  PatchSpool(int64_t size, int64_t seed) : size_(size), seed_(seed) {}

  // A pixel with no data becomes NaN.
  void add(const Image& image, bool colour, int64_t count) {
    const at::Tensor shades = image.shades();
    check_finite((image.no_data ? shades.masked_fill(image.missing(), 0) : shades).flatten(1), "the image");
    if (image.no_data) shades.masked_fill_(image.missing(), NAN);
    const std::vector<Plane> planes = image.planes(colour);
    for (const Plane& plane : planes)
      add(plane.of(shades).expand({-1, -1, colour ? 3 : 1}), ceil_div(count, std::ssize(planes)));
  }

  void add(const at::Tensor& shades, int64_t count) {
    const Source patches = sample(shades, count, std::ssize(kept_));
    const at::Tensor kept = patches.size() * patches.features() < shades.numel() ? patches.all() : shades;
    spool_.append(kept);
    kept_.push_back({kept.sizes().vec(), count});
  }

  [[nodiscard]] Source finish() {
    at::Tensor rest = spool_.values(at::kFloat);
    std::vector<Source> parts;
    for (const auto& [shape, count] : kept_) {
      const at::Tensor kept = rest.slice(0, 0, c10::multiply_integers(shape)).view(shape);
      rest = rest.slice(0, kept.numel());
      parts.push_back(kept.dim() == 2 ? Source(kept) : sample(kept, count, std::ssize(parts)));
    }
    return end_to_end(parts);
  }

 private:
  struct Kept {
    std::vector<int64_t> shape;
    int64_t count;
  };

  [[nodiscard]] Source sample(const at::Tensor& shades, int64_t count, int64_t index) const {
    return sample_patches(shades, size_, count, Random(seed_, "patches", index));
  }

  int64_t size_;
  int64_t seed_;
  Spool spool_;
  std::vector<Kept> kept_;
};

// The names that published sparse autoencoders give their decoder, perhaps within a checkpoint.
std::optional<SavedModel> published_decoder(const Archive& archive) {
  const auto is_decoder = [](const auto& entry) {
    return entry.first == "W_dec" || entry.first.ends_with("/W_dec") || entry.first.ends_with(".W_dec");
  };
  if (std::ranges::count_if(archive.entries, is_decoder) != 1) return std::nullopt;
  const auto& [name, weights] = *std::ranges::find_if(archive.entries, is_decoder);
  Model model = model_from({weights.read().read()});
  const auto bias = archive.entries.find(name.substr(0, name.rfind('W')) + "b_dec");
  if (bias == archive.entries.end()) return model;
  const at::Tensor mean = bias->second.read().read().to(at::kDouble).flatten();
  require(mean.numel() == model.features(), "W_dec has {} features, but b_dec has {}", model.features(), mean.numel());
  check_finite(mean.unsqueeze(0), "b_dec");
  return SavedModel(model, {{.remove_mean = false, .centre = true}, mean, {}, {}, {}});
}

}  // namespace

bool holds_images(const fs::path& path, const ReadOptions& options) {
  const bool images = !options.feature_axes && is_image_path(data_files(path).front());
  require(
      !images || options == ReadOptions{},
      "{} is cut into patches, which have no rows or columns to choose: read it as an array with --feature-axes, or "
      "leave those flags out",
      path.string());
  return images;
}

Image without_colour(Image image) {
  if (image.planes().front().count == 1) return image;
  const at::Tensor missing = image.missing().slice(2, 2);
  const at::Tensor values = at::cat({brightness_of(image.pixels.slice(2, 0, 3)), image.pixels.slice(2, 3)}, 2);
  image.bands = true;
  image.set_values(values, missing);
  return image;
}

Samples open_patches(const fs::path& path, int64_t size, bool colour, int64_t count, int64_t seed) {
  Names remarks;
  const std::vector<fs::path> files = data_files(path, [&](const std::string& note) { remarks.push_back(note); });
  PatchSpool spool(size, seed);
  int64_t all_pages = 0;
  int64_t all_planes = 0;
  bool greyed = false;
  bool gaps = false;
  for (const fs::path& file : files) {
    const std::vector<Image> pages = open_image_file(file).pages;
    all_pages += std::ssize(pages);
    for (const Image& page : pages) {
      const Image image = colour ? page : without_colour(page);
      in_context(file.string(),
                 [&] { spool.add(image, colour, ceil_div(count, std::ssize(files) * std::ssize(pages))); });
      all_planes += std::ssize(image.planes(colour));
      greyed = greyed || image.pixels.size(2) < page.pixels.size(2);
      gaps = gaps || image.no_data;
    }
  }
  remarks.insert(remarks.begin(), fmt::format("they are patches of {0} × {0} pixels", size));
  if (all_pages > std::ssize(files)) remarks.push_back(fmt::format("{} pages", all_pages));
  if (all_planes > all_pages)
    remarks.emplace_back("each band by itself, where --feature-axes 1 would read a pixel's bands as a signal");
  if (greyed) remarks.emplace_back("made grey, unless --colour is given");
  Source patches = spool.finish();
  if (gaps) {
    remarks.emplace_back("left out those with a pixel that has no data");
    patches =
        patches.map([](const at::Tensor& rows) { return rows.masked_fill(rows.isnan().any(1, /*keepdim=*/true), 0); });
  }
  return {.rows = patches, .remarks = remarks};
}

fs::path model_file_of(const fs::path& path) { return fs::is_directory(path) ? path / kModelFile : file_of(path); }

std::vector<fs::path> files_read_from(const fs::path& data) {
  if (!fs::is_directory(data)) return {file_of(data)};
  try {
    return data_files(data);
  } catch (const InputError&) {
    return {};  // Reading it will say why.
  }
}

SavedModel open_model(const fs::path& path) {
  if (fs::is_directory(path)) {
    require(fs::exists(path / kModelFile) || !fs::exists(path / kCheckpointFile),
            "the run in {0} was ended before it saved its model: get that with ds2p train --resume --out {0}",
            path.string());
    return load_model(path / kModelFile);
  }
  if (!is_array_path(path)) return load_model(path);
  if (kind_of_file(path) >= FileKind::kNpz && path == file_of(path)) {
    const Archive archive = open_archive(path);
    const bool layers =
        std::ranges::any_of(archive.entries, [](const auto& entry) { return entry.first.starts_with("dictionary."); });
    if (layers && kind_of_file(path) == FileKind::kSafetensors) return load_model(path);
    if (const auto saved = in_context(path.string(), [&] { return published_decoder(archive); })) return *saved;
  }
  const FileArray atoms = read_array(path);
  return {in_context(path.string(), [&] { return model_from({atoms.read()}); }), {}, {{}, atoms.names}};
}

}  // namespace ds2p::internal
