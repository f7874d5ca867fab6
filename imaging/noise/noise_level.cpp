#include <ds2p/imaging/noise/noise_level.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/data/rows/working_type.h>
#include <ds2p/imaging/patches/canvas.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kMostPatches = 1 << 15;
constexpr int64_t kLeastPatchesPerFeature = 8;
// Noise hardly ever repeats a patch's brightest or darkest value this often, unless it was clipped.
constexpr double kClippedShare = 0.15;
// Half the mean squared difference of neighbours, over the noise's variance.
constexpr double kMostRoughness = 1.5;

// [n, channels, size, size] float64, from a grid over the whole image.
at::Tensor grid_patches(const at::Tensor& image, int64_t size) {
  const auto stride = static_cast<int64_t>(std::ceil(std::sqrt(image.size(0) * image.size(1) / (1.0 * kMostPatches))));
  return image.unfold(0, size, stride).unfold(1, size, stride).to(at::kDouble).flatten(0, 1);
}

at::Tensor whole_patches(const at::Tensor& image, int64_t size) {
  const at::Tensor patches = grid_patches(image, size);
  return patches.index({~patches.isnan().flatten(1).any(1)});
}

// The patches that `wanted` [n] bool marks, or all if those are too few to judge by.
at::Tensor if_enough(const at::Tensor& patches, const at::Tensor& wanted) {
  const at::Tensor kept = wanted.nonzero().squeeze(1);
  return kept.size(0) >= kLeastPatchesPerFeature * patches[0].numel() ? patches.index_select(0, kept) : patches;
}

// Blank margins and burnt-out highlights have no noise to show, and would pull the estimate down.
at::Tensor unclipped(const at::Tensor& patches) {
  const at::Tensor rows = patches.flatten(1);
  const auto [darkest, brightest] = rows.aminmax();
  const at::Tensor clipped = ((rows == darkest) | (rows == brightest)).sum(1) > kClippedShare * rows.size(1);
  return if_enough(patches, (rows.amax(1) > rows.amin(1)) & clipped.logical_not());
}

// The noise's own eigenvalues lie evenly about their mean, and each of the image's lifts the mean above the median.
double noise_variance(const at::Tensor& patches) {
  const at::Tensor rows = (patches - patches.mean(0)).flatten(1);
  const at::Tensor variances = at::linalg_eigvalsh(rows.t().mm(rows) / rows.size(0)).clamp_min(0);
  for (int64_t count = variances.size(0);; --count) {
    const auto mean = variances.slice(0, 0, count).mean().item<double>();
    if (count == 1 || mean <= variances[count / 2].item<double>()) return mean;
  }
}

double white_noise_level(const at::Tensor& image) {
  int64_t size = image.size(2) == 1 ? 7 : 4;
  const bool gaps = image.is_floating_point() && image.isnan().any().item<bool>();
  const auto too_few = [&] {
    const int64_t places = std::max<int64_t>(image.size(0) - size + 1, 0) * (image.size(1) - size + 1);
    const int64_t needed = kLeastPatchesPerFeature * size * size * image.size(2);
    return places < needed || (gaps && whole_patches(image, size).size(0) < needed);
  };
  while (size > 2 && too_few()) --size;
  const at::Tensor whole = gaps ? whole_patches(image, size) : grid_patches(image, size);
  require(whole.size(0) > 1, "too few neighbouring pixels hold data to show the noise: give --sigma");
  const at::Tensor patches = unclipped(whole);
  // Texture adds to every eigenvalue, so the second look is at the patches that are no rougher than noise can be.
  const auto roughness = [&](int64_t axis) { return patches.diff(1, axis).square_().mean({1, 2, 3}) / 4; };
  return std::sqrt(
      noise_variance(if_enough(patches, roughness(2) + roughness(3) < kMostRoughness * noise_variance(patches))));
}

}  // namespace

double estimate_noise(const at::Tensor& image) {
  check_image(image);
  const SerialScope serial;
  const double level = white_noise_level(image);
  if (image.size(2) == 1) return level;
  // JPEG smooths the hues, which hides the noise that is left in the brightness.
  constexpr double kHidden = 3;
  const double in_brightness =
      white_noise_level(image.sum(2, /*keepdim=*/true, working_type(image.scalar_type()))) / std::sqrt(image.size(2));
  return in_brightness > kHidden * level ? in_brightness : level;
}

}  // namespace ds2p::internal
