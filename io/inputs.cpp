#include <ds2p/io/inputs.h>

#include <algorithm>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/files.h>
#include <ds2p/core/parallel.h>
#include <ds2p/data/patches.h>
#include <ds2p/io/image.h>
#include <ds2p/io/npy.h>
#include <ds2p/io/run_folder.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;

bool is_array_path(const fs::path& path) { return extension_of(path) == ".npy"; }

// The file itself, or a folder's data files by name. Hidden files are what systems leave behind.
std::vector<fs::path> data_files(const fs::path& path) {
  if (!fs::is_directory(path)) {
    size_of_file(path);
    require(is_array_path(path) || is_image_path(path),
            "{}: data must be a .npy array, an image (PNG, JPEG, TIFF, BMP or WebP), or a folder of either",
            path.string());
    return {path};
  }
  std::vector<fs::path> files;
  for (const fs::path& file : fs::directory_iterator(path)) {
    if (!file.filename().string().starts_with('.') && (is_array_path(file) || is_image_path(file)))
      files.push_back(file);
  }
  require(!files.empty(), "the folder {} holds no .npy arrays or images", path.string());
  require(std::ranges::all_of(files, is_array_path) || std::ranges::none_of(files, is_array_path),
          "the folder {} holds both arrays and images: keep one kind in it", path.string());
  std::ranges::sort(files);
  return files;
}

Source end_to_end(const std::vector<Source>& parts) {
  std::vector<int64_t> starts{0};
  at::ScalarType dtype = at::kFloat;
  for (const Source& part : parts) {
    starts.push_back(starts.back() + part.size());
    dtype = at::promote_types(dtype, part.slice(0, 0).scalar_type());
  }
  const int64_t features = parts.front().features();
  return {starts.back(), features, [=, bounds = at::tensor(starts)](const at::Tensor& indices) {
            const at::Tensor rows = at::empty({indices.size(0), features}, dtype);
            const at::Tensor owners =
                at::searchsorted(bounds, indices.contiguous(), /*out_int32=*/false, /*right=*/true) - 1;
            const at::Tensor present = owners.bincount().nonzero();
            for (int64_t i = 0; i < present.size(0); ++i) {
              const auto owner = present[i].item<int64_t>();
              const at::Tensor places = (owners == owner).nonzero().squeeze(1);
              rows.index_copy_(0, places, parts[owner].rows(indices.index_select(0, places) - starts[owner]).to(dtype));
            }
            return rows;
          }};
}

}  // namespace

bool holds_images(const fs::path& path) { return is_image_path(data_files(path).front()); }

Source open_arrays(const fs::path& path) {
  std::vector<Source> parts;
  for (const fs::path& file : data_files(path)) {
    parts.push_back(open_npy(file));
    require(parts.back().features() == parts.front().features(), "{} has {} features, but the files before it have {}",
            file.string(), parts.back().features(), parts.front().features());
  }
  return parts.size() == 1 ? parts.front() : end_to_end(parts);
}

at::Tensor read_patches(const fs::path& path, int64_t size, bool colour, int64_t count, int64_t seed) {
  const std::vector<fs::path> files = data_files(path);
  std::vector<at::Tensor> patches;
  for (const fs::path& file : files) {
    const at::Tensor image = read_image(file, colour);
    const Random random(seed, "patches", std::ssize(patches));
    patches.push_back(in_context(
        file.string(), [&] { return sample_patches(image, size, ceil_div(count, std::ssize(files)), random); }));
  }
  return at::cat(patches);
}

SavedModel open_model(const fs::path& path) {
  if (fs::is_directory(path)) return load_model(path / kModelFile);
  if (!is_array_path(path)) return load_model(path);
  const at::Tensor atoms = read_npy(path);
  return {in_context(path.string(), [&] { return model_from({atoms}); })};
}

}  // namespace ds2p
