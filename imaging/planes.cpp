#include <ds2p/imaging/planes.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/data/patches.h>

namespace ds2p {

void check_image(const at::Tensor& image) {
  constexpr int64_t kLeastImageSide = 4;
  require(image.dim() == 3 && (image.size(2) == 1 || image.size(2) == 3), "an image must be [height, width, 1 or 3]");
  require(std::min(image.size(0), image.size(1)) >= kLeastImageSide,
          "the image has {} × {} pixels, and needs at least {} on each side", image.size(1), image.size(0),
          kLeastImageSide);
}

int64_t fitting_size(const at::Tensor& planes, int64_t size) {
  return std::min({size, planes.size(1), planes.size(2)});
}

at::Tensor halved(const at::Tensor& planes) { return at::avg_pool2d(planes, 2, 2, 0, /*ceil_mode=*/true); }

at::Tensor doubled(const at::Tensor& coarse, const at::Tensor& original) {
  return at::upsample_bilinear2d(coarse.unsqueeze(0), {2 * coarse.size(1), 2 * coarse.size(2)},
                                 /*align_corners=*/false)[0]
      .slice(1, 0, original.size(1))
      .slice(2, 0, original.size(2));
}

at::Tensor lattice_corners(const at::Tensor& planes, int64_t size, int64_t step) {
  const int64_t last_row = planes.size(1) - size;
  const int64_t last_column = planes.size(2) - size;
  step = std::min(step, size);  // Or some pixels would have no patch.
  const int64_t slant = std::llround(std::sqrt(step));
  std::vector<int64_t> corners;
  for (int64_t row = 0; row <= last_row; ++row) {
    const int64_t stride = row == 0 || row == last_row ? 1 : step;
    const int64_t start = row * planes.size(2);
    corners.push_back(start);
    for (int64_t column = 1 + slant * row % stride; column < last_column; column += stride)
      corners.push_back(start + column);
    if (last_column > 0) corners.push_back(start + last_column);
  }
  return at::tensor(corners);
}

at::Tensor planar_patches(const at::Tensor& planes, int64_t size, const at::Tensor& corners) {
  const int64_t channels = planes.size(0);
  const at::Tensor in_each_plane =
      channels == 1 ? corners : (corners.unsqueeze(1) + at::arange(channels) * planes.stride(0)).flatten();
  return cut_patches(planes.view({-1, planes.size(2), 1}), size, in_each_plane).view({-1, channels * size * size});
}

CentredPatches::CentredPatches(const at::Tensor& planes, int64_t size, const at::Tensor& corners)
    : values(planar_patches(planes, size, corners)), means(values.view({-1, size * size}).mean(1, /*keepdim=*/true)) {
  values.view({-1, size * size}).sub_(means);
}

Canvas::Canvas(const at::Tensor& planes, const at::Tensor& taper, int64_t first_corner, int64_t last_corner)
    : taper_(taper),
      top_(first_corner / planes.size(2)),
      sums_(planes.new_zeros({planes.size(0), last_corner / planes.size(2) - top_ + taper.size(0), planes.size(2)})),
      weights_(at::zeros_like(sums_[0])) {}

void Canvas::add(const at::Tensor& corners, const CentredPatches& patches, const at::Tensor& weights) {
  const int64_t size = taper_.size(0);
  const int64_t channels = sums_.size(0);
  const int64_t width = sums_.size(2);
  const int64_t plane = sums_.stride(0);
  const auto* __restrict taper = taper_.const_data_ptr<float>();
  const auto* __restrict values = patches.values.const_data_ptr<float>();
  const auto* means = patches.means.const_data_ptr<float>();
  const auto* places = corners.const_data_ptr<int64_t>();
  const auto* shares = weights.const_data_ptr<float>();
  auto* __restrict sums = sums_.data_ptr<float>();
  auto* totals = weights_.data_ptr<float>();
  for (int64_t i = 0, count = corners.size(0); i < count; ++i) {
    const int64_t corner = places[i] - top_ * width;
    totals[corner] += shares[i];
    for (int64_t channel = 0; channel < channels; ++channel) {
      const float mean = *means++;
      for (int64_t row = 0; row < size; ++row, values += size) {
        const float weight = shares[i] * taper[row];
        float* target = sums + channel * plane + corner + row * width;
        for (int64_t column = 0; column < size; ++column)
          target[column] += weight * taper[column] * (values[column] + mean);
      }
    }
  }
}

void Canvas::add(const Canvas& part) {
  sums_.narrow(1, part.top_ - top_, part.weights_.size(0)).add_(part.sums_);
  weights_.narrow(0, part.top_ - top_, part.weights_.size(0)).add_(part.weights_);
}

at::Tensor Canvas::mean(const at::Tensor& fallback) const {
  at::Tensor totals = weights_;
  for (const int64_t axis : {0, 1}) {
    const at::Tensor spread = at::zeros_like(totals);
    for (int64_t shift = 0; shift < taper_.size(0); ++shift)
      spread.slice(axis, shift).add_(totals.slice(axis, 0, totals.size(axis) - shift), taper_[shift].item());
    totals = spread;
  }
  return at::where(totals > 0, sums_ / totals, fallback);
}

at::Tensor average_patches(const at::Tensor& planes, int64_t size, const at::Tensor& corners,
                           const std::function<void(const at::Tensor&, Canvas&)>& paint, int64_t block_size) {
  constexpr double kKaiserBeta = 2;
  const at::Tensor taper = at::kaiser_window(size, /*periodic=*/false, kKaiserBeta, at::kFloat);
  const auto* places = corners.const_data_ptr<int64_t>();
  Canvas whole(planes, taper, 0, (planes.size(1) - size) * planes.size(2));
  reduce_blocks(
      corners.size(0), block_size,
      [&](const Block& block, int /*worker*/) {
        Canvas part(planes, taper, places[block.begin], places[block.end - 1]);
        paint(corners.slice(0, block.begin, block.end), part);
        return part;
      },
      [&](const Canvas& part) { whole.add(part); });
  return whole.mean(planes);
}

}  // namespace ds2p
