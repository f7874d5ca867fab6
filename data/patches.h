/// Between images [height, width, channels] and square patches, flattened in that order to [n, size·size·channels].
#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <ds2p/core/random.h>

namespace ds2p {

/// Patches from `count` different random places, or from every place if there are no more.
[[nodiscard]] at::Tensor sample_patches(const at::Tensor& image, int64_t size, int64_t count, Random random);

/// Patches that cover the image without overlap, row by row. Edge pixels are repeated to fill the last ones.
[[nodiscard]] at::Tensor tile_image(const at::Tensor& image, int64_t size);

/// The inverse of `tile_image`.
[[nodiscard]] at::Tensor untile_image(const at::Tensor& patches, int64_t size, int64_t height, int64_t width);

}  // namespace ds2p
