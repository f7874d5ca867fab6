#include <ds2p/io/inputs.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/files.h>
#include <ds2p/core/parallel.h>
#include <ds2p/data/patches.h>
#include <ds2p/io/codes_file.h>
#include <ds2p/io/image.h>
#include <ds2p/io/joined_rows.h>
#include <ds2p/io/run_folder.h>
#include <ds2p/io/spool.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;

bool is_npy(const fs::path& path) { return extension_of(path) == ".npy"; }

// Passes that skip the zeros pay only if there are many.
Source rows_of(const SparseCodes& matrix) {
  constexpr int64_t kLeastFeatures = 256;
  constexpr double kLargestShare = 0.1;
  if (matrix.atoms < kLeastFeatures || matrix.mean_nonzeros() > kLargestShare * matrix.atoms) return matrix.as_source();
  return Source::sparse(matrix.rows(), matrix.atoms,
                        [matrix](const at::Tensor& picked) { return matrix.select(picked); });
}

}  // namespace

std::vector<fs::path> data_files(const fs::path& path, const Note& note) {
  if (!fs::is_directory(path)) {
    size_of_file(file_of(path));
    require(is_array_path(path) || is_image_path(path),
            "{}: data must be an array (.npy, .npz or .safetensors), a table (.csv, .tsv or .txt), an image (PNG, "
            "JPEG, TIFF, BMP or WebP), or a folder of them",
            path.string());
    return {path};
  }
  std::vector<fs::path> files;
  for (const fs::path& file : fs::directory_iterator(path)) {
    // Hidden files are what systems leave behind, and a .txt file in a folder is more often prose than a table.
    const bool clutter = file.filename().string().starts_with('.') || extension_of(file) == ".txt";
    if (!clutter && !fs::is_directory(file) && (is_array_path(file) || is_image_path(file))) files.push_back(file);
  }
  require(!files.empty(), "the folder {} holds no arrays, tables or images", path.string());
  const bool images = std::ranges::any_of(files, is_image_path);
  const bool npy = std::ranges::any_of(files, is_npy);
  require(!images || !npy, "the folder {} holds both arrays and images: keep one kind in it", path.string());
  // Beside images or .npy files, the others tend to be labels, codes and models.
  if (images || npy) {
    const size_t others =
        std::erase_if(files, [](const fs::path& file) { return !is_npy(file) && !is_image_path(file); });
    if (note && others > 0) note(fmt::format("left out {} files that are not {}", others, npy ? ".npy" : "images"));
  }
  std::ranges::sort(files);
  return files;
}

bool holds_images(const fs::path& path) { return is_image_path(file_of(data_files(path).front())); }

Source open_arrays(const fs::path& path, const Note& note) {
  constexpr int kMostNotes = 3;
  int notes = 0;
  const Note first_few = [&](const std::string& text) {
    if (note && ++notes <= kMostNotes) note(text);
  };
  const std::vector<fs::path> files = data_files(path, note);
  JoinedRows joined(std::ssize(files));
  for (const fs::path& file : files) {
    joined.add(holds_sparse_matrix(file) ? rows_of(read_codes(file).codes)
                                         : open_array(file, first_few).as_signals(file.string()),
               file.string());
  }
  return joined.finish();
}

// Each image goes into one spool, to be cut on demand, unless its share of patches takes less room.
Source open_patches(const fs::path& path, int64_t size, bool colour, int64_t count, int64_t seed) {
  const std::vector<fs::path> files = data_files(path);
  const auto sample = [&](const at::Tensor& image, size_t index) {
    return in_context(files[index].string(), [&] {
      check_finite(image.flatten(1), "the image");
      return sample_patches(image, size, ceil_div(count, std::ssize(files)), Random(seed, "patches", index));
    });
  };
  Spool spool;
  std::vector<std::vector<int64_t>> shapes;
  for (const fs::path& file : files) {
    const at::Tensor image = open_image(file, colour).shades();
    const Source patches = sample(image, shapes.size());
    const at::Tensor kept = patches.size() * patches.features() < image.numel() ? patches.all() : image;
    spool.append(kept);
    shapes.push_back(kept.sizes().vec());
  }
  at::Tensor rest = spool.values(at::kFloat);
  std::vector<Source> parts;
  for (const std::vector<int64_t>& shape : shapes) {
    const at::Tensor kept = rest.slice(0, 0, c10::multiply_integers(shape)).view(shape);
    rest = rest.slice(0, kept.numel());
    parts.push_back(kept.dim() == 2 ? Source(kept) : sample(kept, parts.size()));
  }
  return end_to_end(parts);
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
  if (!is_array_path(path) || extension_of(path) == ".safetensors") return load_model(path);
  const at::Tensor atoms = open_array(path).read();
  return {in_context(path.string(), [&] { return model_from({atoms}); })};
}

}  // namespace ds2p
