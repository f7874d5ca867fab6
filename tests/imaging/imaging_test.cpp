#include <cmath>

#include <ds2p/core/random.h>
#include <ds2p/data/patches.h>
#include <ds2p/imaging/noise/noise_level.h>
#include <ds2p/imaging/patches/canvas.h>
#include <ds2p/imaging/patches/scales.h>
#include <ds2p/imaging/patches/tiles.h>
#include <ds2p/imaging/restore.h>
#include <ds2p/training/run.h>

#include "support/errors.h"
#include "support/images.h"
#include "support/program.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;
using test::refuses;
using test::tensor_eq;
using test::TensorNear;

at::Tensor photograph(const std::string& name, int64_t side) {
  const at::Tensor whole = test::open_image(test::shipped("assets/photographs/" + name + ".png")).pixels;
  return whole.narrow(0, 100, side).narrow(1, 170, side + 7).to(at::kFloat);
}

at::Tensor with_noise(const at::Tensor& image, double sigma) {
  return image + sigma * gaussian(image.sizes(), 1, at::kFloat);
}

double rms_error(const at::Tensor& estimate, const at::Tensor& truth) {
  return (estimate - truth).square().mean().sqrt().item<double>();
}

// The least error that a Gaussian blur of any width leaves.
double best_blur_error(const at::Tensor& noisy, const at::Tensor& truth) {
  double least = rms_error(noisy, truth);
  for (const double width : {0.5, 0.7, 1.0, 1.4, 2.0}) {
    const auto blur = [&](int64_t length) {
      const at::Tensor places = at::arange(length, at::kFloat);
      return ((places.unsqueeze(1) - places).square() / (-2 * width * width)).softmax(1);
    };
    const at::Tensor blurred = blur(noisy.size(0)).matmul(noisy.permute({2, 0, 1})).matmul(blur(noisy.size(1)).t());
    least = std::min(least, rms_error(blurred.permute({1, 2, 0}), truth));
  }
  return least;
}

TEST(Canvas, UnchangedPatchesAverageToTheImage) {
  Random random(0, "image");
  for (int trial = 0; trial < 40; ++trial) {
    const at::Tensor image =
        gaussian({4 + random.below(30), 4 + random.below(30), 1 + 2 * random.below(2)}, trial, at::kFloat);
    const int64_t size = fitting_size(image, 2 + random.below(10));
    const auto paint = [&](const at::Tensor& corners, Canvas& canvas) {
      canvas.add(corners, {image, size, corners}, gaussian(corners.sizes(), 0, at::kFloat).exp());
    };
    const at::Tensor corners = lattice_corners(image, size, 1 + random.below(6));
    EXPECT_THAT(average_patches(at::zeros_like(image), size, corners, paint, 50), TensorNear(image, 1e-5));
  }
}

TEST(Tiles, CoverALargeImageInBoundedParts) {
  const at::Tensor image = gaussian({2100, 1030, 1}, 0, at::kFloat);
  const at::Tensor result = at::zeros_like(image);
  double done = 0;
  for_each_tile(
      result, [&](double share) { done = share; },
      [&](const Tile& tile) {
        EXPECT_LT(tile.of(image).numel(), 1100 * 1100);
        return tile.of(image);
      });
  EXPECT_THAT(result, tensor_eq(image));
  EXPECT_EQ(done, 1);
}

TEST(NoiseLevel, IsFoundInGreyAndColourAndBesideBlankMargins) {
  for (const char* name : {"camera", "chelsea"}) {
    for (const double sigma : {8.0, 40.0}) {
      const at::Tensor noisy = with_noise(photograph(name, 128), sigma);
      EXPECT_NEAR(estimate_noise(noisy) / sigma, 1, 0.1) << name;
      EXPECT_NEAR(estimate_noise(at::constant_pad_nd(noisy, {0, 0, 0, 0, 40, 40})) / sigma, 1, 0.1) << name;
    }
  }
}

TEST(NoiseLevel, IsFoundInTheBrightnessIfTheHuesHaveNone) {
  const at::Tensor noisy = photograph("chelsea", 128) + 10 * gaussian({128, 135, 1}, 1, at::kFloat);
  EXPECT_NEAR(estimate_noise(noisy), 10 * std::sqrt(3), 1.5);
}

TEST(Denoise, BeatsAnyBlurAndTheDefaultBeatsFast) {
  for (const char* name : {"camera", "chelsea"}) {
    const at::Tensor truth = photograph(name, 64);
    const at::Tensor noisy = with_noise(truth, 20);
    const double fast = rms_error(denoise(noisy, {.fast = true}).image, truth);
    EXPECT_LT(fast, 0.9 * best_blur_error(noisy, truth)) << name;
    EXPECT_LT(rms_error(denoise(noisy, {.sigma = 20}).image, truth), fast) << name;
  }
}

TEST(Denoise, AModelOfPatchesServesThroughItsWhitening) {
  const at::Tensor truth = photograph("chelsea", 64);
  const at::Tensor noisy = with_noise(truth, 20);
  const Source patches = sample_patches(photograph("chelsea", 150), 5, 4000, Random(0, "patches"));
  const Model model = train(patches, {.method = Method::kKsvd, .atoms = {100}, .sparsity = {3}, .limits = {.steps = 4}},
                            {.preprocessing = {.patch = 5, .colour = true, .remove_mean = true, .whiten = true}})
                          .saved.model;
  const auto error_with = [&](const Model& given) {
    return rms_error(denoise(noisy, {.sigma = 20, .model = given}).image, truth);
  };
  EXPECT_LT(error_with(model), 0.9 * best_blur_error(noisy, truth));
  const Preprocessing unwhitened{
      .options = {.patch = 5, .colour = true}, .mean = {}, .whitening = {}, .unwhitening = {}, .least_norm = {}};
  EXPECT_LT(error_with(model), error_with(SavedModel(model, unwhitened).model));
  EXPECT_THAT([&] { return denoise(photograph("camera", 20), {.model = model}); },
              test::refuses("the model is for colour"));
}

TEST(Denoise, FollowsTheUnitsAndNotTheThreadCount) {
  const at::Tensor noisy = with_noise(photograph("camera", 64), 20).to(at::kDouble);
  const auto denoised = [&] { return denoise(noisy, {.fast = true}).image; };
  EXPECT_THAT(test::with_threads(3, denoised), tensor_eq(test::with_threads(1, denoised)));
  EXPECT_LT(rms_error((denoise(noisy * 1e-9 + 1, {.fast = true}).image - 1) * 1e9, denoised()), 1);
  EXPECT_THAT(denoise(noisy.expand({-1, -1, 3}), {.fast = true}).image, tensor_eq(denoised().expand({-1, -1, 3})));
}

TEST(Denoise, LeavesWhatHasNoNoise) {
  const at::Tensor truth = photograph("camera", 32);
  EXPECT_THAT(denoise(truth, {.sigma = 0}).image, tensor_eq(truth));
  EXPECT_LT(rms_error(denoise(truth, {.sigma = 0.01, .fast = true}).image, truth), 0.02);
  const at::Tensor blank = at::full({20, 20, 1}, 7.0);
  EXPECT_THAT(denoise(blank, {}).image, tensor_eq(blank));
  EXPECT_THAT(denoise(blank, {.sigma = 3}).image, tensor_eq(blank));
}

TEST(Imaging, AnySmallImageWorksOrIsRefused) {
  Random random(0, "sizes");
  for (int trial = 0; trial < 12; ++trial) {
    const at::Tensor noise = gaussian({4 + random.below(9), 4 + random.below(9), 1 + 2 * random.below(2)}, trial);
    EXPECT_LT(denoise(noise, {.sigma = 1, .fast = trial > 2}).image.std().item<double>(), noise.std().item<double>());
    EXPECT_LT(inpaint(noise, noise.slice(2, 0, 1) > 0).abs().max().item<double>(), 10);
  }
  const at::Tensor image = gaussian({9, 9, 1}, 0);
  EXPECT_THAT([&] { return denoise(image.slice(0, 0, 3), {}); }, refuses("9 × 3 pixels"));
  EXPECT_THAT([&] { return denoise(image.log(), {}); }, refuses("nan at row 0"));
  EXPECT_THAT([&] { return denoise(image, {.sigma = -1}); }, refuses("sigma"));
  EXPECT_THAT([&] { return inpaint(image, image < 100); }, refuses("no pixel known"));
}

TEST(Inpaint, KeepsKnownPixelsAndBeatsASmoothFill) {
  for (const char* name : {"camera", "chelsea"}) {
    const at::Tensor truth = photograph(name, 80);
    const at::Tensor missing = gaussian({80, 87, 1}, 2) > 0;
    const at::Tensor result = inpaint(truth.masked_fill(missing, std::nan("")), missing);
    EXPECT_THAT(result.masked_fill(missing, 0), tensor_eq(truth.masked_fill(missing, 0)));
    const at::Tensor smooth = truth.clone();
    smooth.copy_(smoothly_filled(smooth, missing));
    EXPECT_LT(rms_error(result, truth), 0.95 * rms_error(smooth, truth)) << name;
  }
}

TEST(Inpaint, StaysNearASmoothFillWhenFewPixelsAreKnown) {
  const at::Tensor truth = photograph("chelsea", 80);
  const at::Tensor missing = gaussian({80, 87, 1}, 2) > -1.3;
  const at::Tensor smooth = truth.clone();
  smooth.copy_(smoothly_filled(smooth, missing));
  EXPECT_LT(rms_error(inpaint(truth, missing), truth), 1.1 * rms_error(smooth, truth));
}

TEST(Inpaint, CarriesStripesAcrossAHoleAndShadingAcrossALargeOne) {
  const at::Tensor places = at::arange(64, at::kFloat);
  const auto error_in_hole = [](const at::Tensor& truth, int64_t side) {
    const at::Tensor missing = at::zeros({64, 64, 1}, at::kBool);
    missing.narrow(0, 15, side).narrow(1, 15, side).fill_(true);
    return (inpaint(truth.masked_fill(missing, 0), missing) - truth).abs().max().item<double>();
  };
  const at::Tensor slope = (places.unsqueeze(1) + 2 * places).unsqueeze(2);
  EXPECT_LT(error_in_hole((slope * 0.4).sin(), 8), 0.1);
  EXPECT_LT(error_in_hole(slope, 35), 15);
}

}  // namespace
}  // namespace ds2p::internal
