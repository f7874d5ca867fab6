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

struct Treatment {
  Paths inputs;  // Beside the images.
  std::function<void(const fs::path&, const Image&)> check;
  std::function<Restored(const fs::path&, const Image&)> restore;
};

Image open_checked(const fs::path& file, const fs::path& place, const Treatment& treatment) {
  Image image = open_image(file);
  if (const auto lost = lost_in(place, image))
    refuse("{} cannot hold the {} of {}: write .tif or .npy instead", place.string(), *lost, file.string());
  in_context(file.string(), [&] { treatment.check(file, image); });
  return image;
}

void restore_file(const fs::path& file, const fs::path& place, const Treatment& treatment, const Note& note) {
  Image image = open_checked(file, place, treatment);
  const Restored restored = treatment.restore(file, image);
  // From an image file to an array, there is no reason to round.
  const bool exact = is_image_path(file) && !is_image_path(place);
  const at::ScalarType depth = exact ? restored.pixels.scalar_type() : image.pixels.scalar_type();
  image.pixels = to_depth(restored.pixels, depth);
  if (image.alpha.defined()) image.alpha = image.alpha.to(depth);
  save_image(place, image);
  note(fmt::format("Wrote {} ({})", place.string(), restored.remark));
}

void restore_files(const Restoration& job, const Treatment& treatment) {
  const Paths files = data_files(job.input, job.note);
  Paths inputs = files_read_from(job.input);
  inputs.insert(inputs.end(), treatment.inputs.begin(), treatment.inputs.end());
  if (!fs::is_directory(job.input)) {
    check_output_file(job.out, inputs);
    restore_file(job.input, job.out, treatment, job.note);
    return;
  }
  const FolderPlan plan = plan_for_images(job.out, files, inputs, job.overwrite);
  for (const fs::path& file : files) open_checked(file, job.out / file.filename(), treatment);
  plan.carry_out([&] {
    for (const fs::path& file : files) restore_file(file, job.out / file.filename(), treatment, job.note);
  });
}

// [atoms, channels, size, size], as they look in an image.
at::Tensor patch_atoms(const SavedModel& saved) {
  const SerialScope serial;
  const at::Tensor atoms = saved.preprocessing.unwhiten(product(saved.model.dictionaries).to(at::kDouble));
  const int64_t size = patch_size(saved);
  return atoms.reshape({atoms.size(0), size, size, -1}).permute({0, 3, 1, 2});
}

}  // namespace

void denoise_files(const Restoration& job, DenoiseOptions options, const std::optional<fs::path>& model) {
  if (model) options.atoms = patch_atoms(open_model(*model));
  const auto check = [&](const fs::path& /*path*/, const Image& image) { check_denoising(image.pixels, options); };
  const auto restore = [&](const fs::path& /*path*/, const Image& image) {
    const double white = white_of(image.pixels.scalar_type());
    options.white = white > 1 ? std::optional(white) : std::nullopt;
    const Denoised denoised = denoise(image.pixels, options, job.on_progress);
    return Restored{denoised.image,
                    fmt::format("σ = {:.4g}, {}", denoised.sigma, options.sigma ? "as given" : "estimated")};
  };
  restore_files(job, {model ? Paths{model_file_of(*model)} : Paths{}, check, restore});
}

void inpaint_files(const Restoration& job, const fs::path& mask, int64_t seed) {
  const Masks masks(mask);
  const auto check = [&](const fs::path& path, const Image& image) {
    check_inpainting(image.pixels, masks.of(path, image));
  };
  const auto restore = [&](const fs::path& path, const Image& image) {
    const at::Tensor missing = masks.of(path, image);
    return Restored{inpaint(image.pixels, missing, seed, job.on_progress),
                    fmt::format("{} of {} pixels filled", missing.count_nonzero().item<int64_t>(), missing.numel())};
  };
  restore_files(job, {files_read_from(mask), check, restore});
}

}  // namespace ds2p
