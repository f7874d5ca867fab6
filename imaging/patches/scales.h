/// Working on an image at coarser scales.
#pragma once

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// The means of squares of four pixels. `planes` is [channels, height, width], as LibTorch resamples images.
[[nodiscard]] at::Tensor halved(const at::Tensor& planes);

/// What `halved` made, interpolated back to the size of `original`.
[[nodiscard]] at::Tensor doubled(const at::Tensor& coarse, const at::Tensor& original);

/// `image` [height, width, channels] in floats, with the pixels where `missing` [height, width, 1] bool is true on a
/// smooth surface through the others, however large the holes. At least one pixel must be known.
[[nodiscard]] at::Tensor smoothly_filled(const at::Tensor& image, const at::Tensor& missing);

}  // namespace ds2p::internal
