/// Fills missing pixels. Each patch is coded on its known pixels, over a dictionary that is learnt from the fill so
/// far. The last rounds give each patch its likeliest values under the Gaussian of its group of like patches.
#pragma once

#include <cstdint>

#include <ds2p/imaging/tiles.h>

namespace ds2p {

/// Refuses what `inpaint` would.
void check_inpainting(const at::Tensor& image, const at::Tensor& missing);

/// `image` is [height, width, 1 or 3], of any real type, and `missing` is [height, width, 1] bool. Missing values are
/// ignored, NaN included, and known ones are kept. The result is float32, or float64 if the input's type needs that.
[[nodiscard]] at::Tensor inpaint(const at::Tensor& image, const at::Tensor& missing, int64_t seed = 0,
                                 const OnProgress& on_progress = {});

}  // namespace ds2p
