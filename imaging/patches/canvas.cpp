#include <ds2p/imaging/patches/canvas.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/data/patches.h>

namespace ds2p::internal {
namespace {

// Takes each channel's mean from a patch, and writes the means along `line`, a row of the patch.
template <int64_t Channels>
void centre(int64_t size, float* __restrict patch, float* __restrict line) {
  // Whole pixels in whole vectors, so that a lane keeps to one channel.
  constexpr int64_t kLanes = 12;
  const int64_t count = size * size * Channels;
  const int64_t whole = count - count % kLanes;
  std::array<float, kLanes> lanes{};
  for (int64_t i = 0; i < whole; i += kLanes) {
#pragma omp simd
    for (int64_t j = 0; j < kLanes; ++j) lanes[j] += patch[i + j];
  }
  std::array<float, Channels> mean{};
  for (int64_t j = 0; j < kLanes; ++j) mean[j % Channels] += lanes[j];
  for (int64_t i = whole; i < count; ++i) mean[i % Channels] += patch[i];
  for (float& value : mean) value /= static_cast<float>(size * size);
  for (int64_t i = 0; i < count; i += Channels) {
    for (int64_t j = 0; j < Channels; ++j) patch[i + j] -= mean[j];
  }
  for (int64_t pixel = 0; pixel < size; ++pixel) std::ranges::copy(mean, line + pixel * Channels);
}

}  // namespace

void check_image(const at::Tensor& image) {
  constexpr int64_t kLeastImageSide = 4;
  require(image.dim() == 3 && (image.size(2) == 1 || image.size(2) == 3), "an image must be [height, width, 1 or 3]");
  require(std::min(image.size(0), image.size(1)) >= kLeastImageSide,
          "the image has {} × {} pixels, and needs at least {} on each side", image.size(1), image.size(0),
          kLeastImageSide);
}

int64_t fitting_size(const at::Tensor& image, int64_t size) { return std::min({size, image.size(0), image.size(1)}); }

at::Tensor lattice_corners(const at::Tensor& image, int64_t size, int64_t step) {
  const int64_t last_row = image.size(0) - size;
  const int64_t last_column = image.size(1) - size;
  step = std::min(step, size);  // Or some pixels would have no patch.
  const int64_t slant = std::llround(std::sqrt(step));
  std::vector<int64_t> corners;
  for (int64_t row = 0; row <= last_row; ++row) {
    const int64_t stride = row == 0 || row == last_row ? 1 : step;
    const int64_t start = row * image.size(1);
    corners.push_back(start);
    for (int64_t column = 1 + slant * row % stride; column < last_column; column += stride)
      corners.push_back(start + column);
    if (last_column > 0) corners.push_back(start + last_column);
  }
  return at::tensor(corners);
}

CentredPatches::CentredPatches(const at::Tensor& image, int64_t size, const at::Tensor& corners)
    : values(cut_patches(image, size, corners)), means(image.new_empty({corners.size(0), size * image.size(2)})) {
  const auto centre_one = image.size(2) == 1 ? centre<1> : centre<3>;
  auto* patches = values.data_ptr<float>();
  auto* lines = means.data_ptr<float>();
  for (int64_t i = 0, count = corners.size(0), length = means.size(1); i < count; ++i)
    centre_one(size, patches + i * size * length, lines + i * length);
}

Canvas::Canvas(const at::Tensor& image, const at::Tensor& taper, int64_t first_corner, int64_t last_corner)
    : taper_(taper),
      row_taper_(taper.repeat_interleave(image.size(2))),
      top_(first_corner / image.size(1)),
      sums_(image.new_zeros({last_corner / image.size(1) - top_ + taper.size(0), image.size(1), image.size(2)})),
      weights_(image.new_zeros({sums_.size(0), sums_.size(1)})) {}

void Canvas::add(const at::Tensor& corners, const CentredPatches& patches, const at::Tensor& weights) {
  const int64_t size = taper_.size(0);
  const int64_t width = sums_.size(1);
  const int64_t channels = sums_.size(2);
  const int64_t length = size * channels;
  const auto* down = taper_.const_data_ptr<float>();
  const auto* __restrict across = row_taper_.const_data_ptr<float>();
  const auto* __restrict values = patches.values.const_data_ptr<float>();
  const auto* __restrict means = patches.means.const_data_ptr<float>();
  const auto* places = corners.const_data_ptr<int64_t>();
  const auto* shares = weights.const_data_ptr<float>();
  auto* __restrict sums = sums_.data_ptr<float>();
  auto* totals = weights_.data_ptr<float>();
  for (int64_t i = 0, count = corners.size(0); i < count; ++i, means += length) {
    const int64_t corner = places[i] - top_ * width;
    totals[corner] += shares[i];
    for (int64_t row = 0; row < size; ++row, values += length) {
      const float weight = shares[i] * down[row];
      float* target = sums + (corner + row * width) * channels;
      for (int64_t j = 0; j < length; ++j) target[j] += weight * across[j] * (values[j] + means[j]);
    }
  }
}

void Canvas::add(const Canvas& part) {
  sums_.narrow(0, part.top_ - top_, part.weights_.size(0)).add_(part.sums_);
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
  totals = totals.unsqueeze(2);
  return at::where(totals > 0, sums_ / totals, fallback);
}

at::Tensor average_patches(const at::Tensor& image, int64_t size, const at::Tensor& corners,
                           const std::function<void(const at::Tensor&, Canvas&)>& paint, int64_t block_size) {
  constexpr double kKaiserBeta = 2;
  const at::Tensor taper = at::kaiser_window(size, /*periodic=*/false, kKaiserBeta, at::kFloat);
  const auto* places = corners.const_data_ptr<int64_t>();
  Canvas whole(image, taper, 0, (image.size(0) - size) * image.size(1));
  reduce_blocks(
      corners.size(0), block_size,
      [&](const Block& block, int /*worker*/) {
        Canvas part(image, taper, places[block.begin], places[block.end - 1]);
        paint(corners.slice(0, block.begin, block.end), part);
        return part;
      },
      [&](const Canvas& part) { whole.add(part); });
  return whole.mean(image);
}

}  // namespace ds2p::internal
