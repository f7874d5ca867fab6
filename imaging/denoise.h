/// Removes white Gaussian noise by sparse coding of overlapping patches (Elad and Aharon). That gives a first estimate,
/// which then guides a Wiener filter on groups of like patches.
#pragma once

#include <cstdint>
#include <optional>

#include <ds2p/imaging/tiles.h>

namespace ds2p {

struct DenoiseOptions {
  std::optional<double> sigma = std::nullopt;  ///< The noise's standard deviation; estimated if not given.
  bool fast = false;                           ///< One small dictionary, and fewer patches and groups.
  int64_t seed = 0;
  /// [atoms, channels, size, size], to be used instead of learning any. Grey atoms serve colour images too.
  at::Tensor atoms = {};
  /// If the noisy values were clipped to the range from 0 to this, as those of 8 and 16 bits are.
  std::optional<double> white = std::nullopt;
  /// [height, width, 1] bool, true where a pixel's value is to be ignored. It comes out as a guess.
  at::Tensor missing = {};
};

struct Denoised {
  at::Tensor image;  ///< Float32, or float64 if the input's type needs that. Neither clipped nor rounded.
  double sigma;
};

/// Refuses what `denoise` would.
void check_denoising(const at::Tensor& image, const DenoiseOptions& options);

/// `image` is [height, width, 1 or 3], of any real type and in any units.
[[nodiscard]] Denoised denoise(const at::Tensor& image, const DenoiseOptions& options,
                               const OnProgress& on_progress = {});

}  // namespace ds2p
