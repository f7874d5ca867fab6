#include <ds2p/experiments/codec.h>

#include <cmath>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/files.h>
#include <ds2p/core/parallel.h>
#include <ds2p/data/patches.h>
#include <ds2p/io/image.h>
#include <ds2p/io/inputs.h>
#include <ds2p/io/npy.h>
#include <ds2p/training/encoder.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMeans = "means";
constexpr const char* kNorms = "norms";
constexpr const char* kImageSize = "image_size";

// A model that was not trained on images may still have square grey atoms.
int64_t patch_size(const SavedModel& saved) {
  const int64_t features = saved.model.features();
  const int64_t size = saved.preprocessing.options.patch.value_or(std::llround(std::sqrt(features)));
  require(size * size * saved.preprocessing.options.channels() == features,
          "the model's {} features are not a square patch, so it cannot code an image", features);
  return size;
}

CodesFile encode_rows(const SavedModel& saved, const Source& rows, const std::string& name) {
  require(rows.features() == saved.model.features(), "{} has {} features, but the model has {}", name, rows.features(),
          saved.model.features());
  require(rows.size() > 0, "{} has no rows", name);
  const Encoder encoder(saved.model, rows.size());
  const at::ScalarType dtype = saved.model.dictionaries.front().scalar_type();
  std::vector<SparseCodes> parts(ceil_div(rows.size(), Source::kBlockRows));
  std::vector<at::Tensor> means(parts.size());
  std::vector<at::Tensor> norms(parts.size());
  for_each_block(rows.size(), Source::kBlockRows, [&](const Block& block, int /*worker*/) {
    const at::Tensor signals = rows.slice(block.begin, block.end);
    check_finite(signals, name, block.begin);
    const Prepared prepared = saved.preprocessing.apply(signals.to(at::promote_types(signals.scalar_type(), dtype)));
    parts[block.index] = encoder.encode(prepared.signals);
    means[block.index] = prepared.means;
    norms[block.index] = prepared.norms;
  });
  CodesFile file{SparseCodes::concatenate(parts)};
  if (means.front().defined()) file.extras[kMeans] = at::cat(means);
  if (norms.front().defined()) file.extras[kNorms] = at::cat(norms);
  return file;
}

at::Tensor per_sample(const CodesFile& file, const char* name, bool needed) {
  if (!needed) return {};
  const auto found = file.extras.find(name);
  require(found != file.extras.end() && found->second.dim() == 1 && found->second.size(0) == file.codes.rows(),
          "the model takes away each sample's {0}, and the codes do not hold them: encode to .npz, which keeps the {0}",
          name);
  return found->second;
}

Source decoded_rows(const SavedModel& saved, const CodesFile& file) {
  const SerialScope serial;
  const at::Tensor atoms = product(saved.model.dictionaries).contiguous();
  require(file.codes.atoms == atoms.size(0), "the codes are over {} atoms, but the model has {}", file.codes.atoms,
          atoms.size(0));
  const Preprocessing& steps = saved.preprocessing;
  const at::Tensor means = per_sample(file, kMeans, steps.options.remove_mean.value_or(false));
  const at::Tensor norms = per_sample(file, kNorms, steps.options.normalise);
  SparseCodes codes = file.codes;
  codes.values = codes.values.to(atoms.dtype());
  return {codes.rows(), atoms.size(1), [=](const at::Tensor& rows) {
            const auto pick = [&](const at::Tensor& all) { return all.defined() ? all.index_select(0, rows) : all; };
            return steps.undo({reconstruct(codes.select(rows), atoms), pick(means), pick(norms)});
          }};
}

}  // namespace

CodesFile encode_file(const SavedModel& saved, const fs::path& data) {
  if (!holds_images(data)) return encode_rows(saved, open_arrays(data), data.string());
  require(!fs::is_directory(data), "{} is a folder of images: encode them one at a time", data.string());
  const at::Tensor image = read_image(data, saved.preprocessing.options.colour);
  CodesFile file = encode_rows(saved, tile_image(image, patch_size(saved)), data.string());
  file.extras[kImageSize] = at::tensor({image.size(0), image.size(1)});
  return file;
}

void decode_file(const SavedModel& saved, const CodesFile& file, const fs::path& out) {
  const bool as_array = extension_of(out) == ".npy";
  const auto size = file.extras.find(kImageSize);
  require(as_array || (size != file.extras.end() && is_image_path(out)),
          "{}: signals go to a .npy file, or to an image if the codes came from one", out.string());
  const Source rows = decoded_rows(saved, file);
  const at::ScalarType dtype = saved.model.dictionaries.front().scalar_type();
  if (size == file.extras.end()) {
    write_npy(out, rows, dtype);
    return;
  }
  const at::Tensor sides = size->second.flatten().to(at::kLong);
  require(sides.numel() == 2 && ((sides > 0) & (sides < (1 << 30))).all().item<bool>(),
          "the codes' {} is not a height and a width", kImageSize);
  const at::Tensor image =
      untile_image(rows.cached().all(), patch_size(saved), sides[0].item<int64_t>(), sides[1].item<int64_t>());
  if (as_array) {
    write_file(out, npy_bytes(image.squeeze(2)));
  } else {
    write_image(out, image);
  }
}

}  // namespace ds2p
