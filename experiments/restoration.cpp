#include <ds2p/experiments/restoration.h>

#include <ATen/ATen.h>

#include <ds2p/core/files.h>
#include <ds2p/core/parallel.h>
#include <ds2p/experiments/image_files.h>
#include <ds2p/imaging/inpaint.h>
#include <ds2p/io/inputs.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;

struct Restored {
  at::Tensor pixels;
  std::string remark;
};

void restore_files(const Restoration& job, const std::function<Restored(const fs::path&, const Image&)>& restore) {
  const std::vector<fs::path> files = data_files(job.input, job.note);
  const std::vector<fs::path> places =
      fs::is_directory(job.input) ? places_in(job.out, files, job.overwrite) : std::vector{job.out};
  for (size_t i = 0; i < files.size(); ++i) {
    Image image = open_image(files[i]);
    if (const auto lost = lost_in(places[i], image))
      refuse("{} cannot hold the {} of {}: write .tif or .npy instead", places[i].string(), *lost, files[i].string());
    const Restored restored = in_context(files[i].string(), [&] { return restore(files[i], image); });
    // From an image file to an array, there is no reason to round.
    const bool exact = is_image_path(files[i]) && !is_image_path(places[i]);
    const at::ScalarType depth = exact ? restored.pixels.scalar_type() : image.pixels.scalar_type();
    image.pixels = to_depth(restored.pixels, depth);
    if (image.alpha.defined()) image.alpha = image.alpha.to(depth);
    save_image(places[i], image);
    job.note(fmt::format("Wrote {} ({})", places[i].string(), restored.remark));
  }
}

// [atoms, channels, size, size], as they look in an image.
at::Tensor patch_atoms(const SavedModel& saved) {
  const SerialScope serial;
  at::Tensor atoms = product(saved.model.dictionaries).to(at::kDouble);
  if (saved.preprocessing.unwhitening.defined()) atoms = atoms.mm(saved.preprocessing.unwhitening);
  const int64_t size = patch_size(saved);
  return atoms.reshape({atoms.size(0), size, size, -1}).permute({0, 3, 1, 2});
}

}  // namespace

void denoise_files(const Restoration& job, DenoiseOptions options, const std::optional<fs::path>& model) {
  if (model) options.atoms = patch_atoms(open_model(*model));
  restore_files(job, [&](const fs::path& /*path*/, const Image& image) {
    const Denoised denoised = denoise(image.pixels, options, job.on_progress);
    return Restored{denoised.image,
                    fmt::format("σ = {:.4g}, {}", denoised.sigma, options.sigma ? "as given" : "estimated")};
  });
}

void inpaint_files(const Restoration& job, const fs::path& mask, int64_t seed) {
  restore_files(job, [&](const fs::path& path, const Image& image) {
    const at::Tensor missing = open_mask(mask, path, image);
    return Restored{inpaint(image.pixels, missing, seed, job.on_progress),
                    fmt::format("{} of {} pixels filled", missing.count_nonzero().item<int64_t>(), missing.numel())};
  });
}

}  // namespace ds2p
