/// From image files to denoised or inpainted ones, of the same size, pages, bands, depth, alpha and tags. The input may
/// be a folder, and then so is the output.
#pragma once

#include <filesystem>
#include <optional>

#include <ds2p/imaging/restore.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {

struct Restoration {
  std::filesystem::path input;
  std::filesystem::path out;
  bool overwrite = false;
  Note note;               ///< Hears of each file that is written.
  OnProgress on_progress;  ///< Within each image.
};

/// With a `model`, its atoms take the place of those in `options`.
void denoise_files(const Restoration& job, DenoiseOptions options, const std::optional<std::filesystem::path>& model);

/// `mask` is non-zero where a pixel is missing. With none, the pixels that hold no data are filled.
void inpaint_files(const Restoration& job, const std::optional<std::filesystem::path>& mask, int64_t seed);

}  // namespace ds2p::internal
