/// Overlapping patches of a contiguous float32 image [height, width, channels], laid out as data/patches.h says.
/// A patch is named by its *corner*, row · width + column.
#pragma once

#include <cstdint>
#include <functional>

#include <ATen/core/Tensor.h>

#include <ds2p/core/runtime/parallel.h>

namespace ds2p::internal {

/// Refuses what is not [height, width, 1 or 3], or is too small.
void check_image(const at::Tensor& image);

/// `size`, or less if patches of that side would not fit in `image`.
[[nodiscard]] int64_t fitting_size(const at::Tensor& image, int64_t size);

/// The corners of one patch in `step`, on a slanted lattice, and of all those along the edges: [n] int64, ascending.
[[nodiscard]] at::Tensor lattice_corners(const at::Tensor& image, int64_t size, int64_t step);

struct CentredPatches {
  at::Tensor values;  ///< [n, size² · channels], each channel without its mean.
  at::Tensor means;   ///< [n, size · channels]: those means, as one row of the patch.

  CentredPatches(const at::Tensor& image, int64_t size, const at::Tensor& corners);
};

/// Sums of overlapping patches, for some rows of an image.
class Canvas {
 public:
  /// It spans the patches from `first_corner` to `last_corner`.
  Canvas(const at::Tensor& image, const at::Tensor& taper, int64_t first_corner, int64_t last_corner);

  /// corners [n], patches, weights [n] float32
  void add(const at::Tensor& corners, const CentredPatches& patches, const at::Tensor& weights);
  void add(const Canvas& part);
  /// The weighted mean of the patches over each pixel, or `fallback` where there is none.
  [[nodiscard]] at::Tensor mean(const at::Tensor& fallback) const;

 private:
  at::Tensor taper_;      // [size]
  at::Tensor row_taper_;  // [size · channels]
  int64_t top_;
  at::Tensor sums_;     // [rows, width, channels]
  at::Tensor weights_;  // [rows, width], at each patch's corner alone.
};

/// Calls `paint(some corners, canvas)` on each block of `corners`, and averages the patches, trusting their middles
/// more than their rims. Pixels that no patch covers keep the values of `image`.
[[nodiscard]] at::Tensor average_patches(const at::Tensor& image, int64_t size, const at::Tensor& corners,
                                         const std::function<void(const at::Tensor&, Canvas&)>& paint,
                                         int64_t block_size = 1024);

}  // namespace ds2p::internal
