/// Removes white Gaussian noise by sparse coding of overlapping patches (Elad and Aharon). That gives a first estimate,
/// which then guides a Wiener filter on groups of like patches.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include <ds2p/core/model.h>

namespace ds2p {

/// Hears what share of the work is done, from 0 to 1.
using OnProgress = std::function<void(double)>;

struct DenoiseOptions {
  std::optional<double> sigma = std::nullopt;  ///< The noise's standard deviation; estimated if not given.
  bool fast = false;                           ///< One small dictionary, and fewer patches and groups.
  int64_t seed = 0;
  /// A model of square patches, to be used instead of learning any atoms. A grey one serves colour images too.
  std::optional<Model> model = std::nullopt;
  /// If the noisy values were clipped to the range from 0 to this, as those of 8 and 16 bits are.
  std::optional<double> white = std::nullopt;
  /// [height, width, 1] bool, true where a pixel's value is to be ignored. It comes out as a guess.
  at::Tensor missing = {};
};

struct Denoised {
  at::Tensor image;  ///< Float32, or float64 if the input's type needs that. Neither clipped nor rounded.
  double sigma;
};

/// These refuse what `denoise` and `inpaint` would.
void check_inpainting(const at::Tensor& image, const at::Tensor& missing);
void check_denoising(const at::Tensor& image, const DenoiseOptions& options);

/// `image` is [height, width, 1 or 3], of any real type and in any units.
[[nodiscard]] Denoised denoise(const at::Tensor& image, const DenoiseOptions& options,
                               const OnProgress& on_progress = {});

/// `image` is [height, width, 1 or 3], of any real type, and `missing` is [height, width, 1] bool. Missing values are
/// ignored, NaN included, and known ones are kept. The result is float32, or float64 if the input's type needs that.
[[nodiscard]] at::Tensor inpaint(const at::Tensor& image, const at::Tensor& missing, int64_t seed = 0,
                                 const OnProgress& on_progress = {});

}  // namespace ds2p
