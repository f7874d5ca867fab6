/// Inside imaging/, an image is contiguous float32 *planes* [channels, height, width]. A patch is flattened in that
/// order too, and is named by its *corner*, row · width + column.
#pragma once

#include <cstdint>
#include <functional>

#include <ATen/core/Tensor.h>

#include <ds2p/core/runtime/parallel.h>

namespace ds2p {

/// Refuses what is not [height, width, 1 or 3], or is too small.
void check_image(const at::Tensor& image);

/// `size`, or less if patches of that side would not fit in `planes`.
[[nodiscard]] int64_t fitting_size(const at::Tensor& planes, int64_t size);

/// The means of squares of four pixels.
[[nodiscard]] at::Tensor halved(const at::Tensor& planes);
/// What `halved` made, interpolated back to the size of `original`.
[[nodiscard]] at::Tensor doubled(const at::Tensor& coarse, const at::Tensor& original);

/// The corners of one patch in `step`, on a slanted lattice, and of all those along the edges: [n] int64, ascending.
[[nodiscard]] at::Tensor lattice_corners(const at::Tensor& planes, int64_t size, int64_t step);

/// corners [n] -> [n, channels · size²]
[[nodiscard]] at::Tensor planar_patches(const at::Tensor& planes, int64_t size, const at::Tensor& corners);

struct CentredPatches {
  at::Tensor values;  ///< [n, channels · size²], each channel without its mean.
  at::Tensor means;   ///< [n · channels, 1]

  CentredPatches(const at::Tensor& planes, int64_t size, const at::Tensor& corners);
};

/// Sums of overlapping patches, for some rows of an image.
class Canvas {
 public:
  /// It spans the patches from `first_corner` to `last_corner`.
  Canvas(const at::Tensor& planes, const at::Tensor& taper, int64_t first_corner, int64_t last_corner);

  /// corners [n], patches, weights [n] float32
  void add(const at::Tensor& corners, const CentredPatches& patches, const at::Tensor& weights);
  void add(const Canvas& part);
  /// The weighted mean of the patches over each pixel, or `fallback` where there is none.
  [[nodiscard]] at::Tensor mean(const at::Tensor& fallback) const;

 private:
  at::Tensor taper_;  // [size]
  int64_t top_;
  at::Tensor sums_;     // [channels, rows, width]
  at::Tensor weights_;  // [rows, width], at each patch's corner alone.
};

/// Calls `paint(some corners, canvas)` on each block of `corners`, and averages the patches, trusting their middles
/// more than their rims. Pixels that no patch covers keep the values of `planes`.
[[nodiscard]] at::Tensor average_patches(const at::Tensor& planes, int64_t size, const at::Tensor& corners,
                                         const std::function<void(const at::Tensor&, Canvas&)>& paint,
                                         int64_t block_size = 1024);

}  // namespace ds2p
