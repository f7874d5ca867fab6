/// Between images [height, width, channels] and square patches, flattened in that order to [n, size·size·channels].
#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <ds2p/core/random.h>
#include <ds2p/core/source.h>

namespace ds2p {

/// Whether all the channels are the same.
[[nodiscard]] bool is_grey(const at::Tensor& image);

/// The patches of a contiguous image whose first pixels are `corners` [n] int64, each as row · width + column.
[[nodiscard]] at::Tensor cut_patches(const at::Tensor& image, int64_t size, const at::Tensor& corners);

/// Patches from `count` different random places spread over the image, or from every place if there are no more.
/// They are cut as they are read.
[[nodiscard]] Source sample_patches(const at::Tensor& image, int64_t size, int64_t count, Random random);

/// Patches that cover the image without overlap, row by row. Edge pixels are repeated to fill the last ones.
[[nodiscard]] at::Tensor tile_image(const at::Tensor& image, int64_t size);

/// The inverse of `tile_image`.
[[nodiscard]] at::Tensor untile_image(const at::Tensor& patches, int64_t size, int64_t height, int64_t width);

}  // namespace ds2p
