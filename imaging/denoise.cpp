#include <algorithm>
#include <cmath>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coders.h>
#include <ds2p/algorithms/starts/dct.h>
#include <ds2p/core/layers.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/data/patches.h>
#include <ds2p/data/preprocessing.h>
#include <ds2p/data/rows/working_type.h>
#include <ds2p/imaging/noise/clipping.h>
#include <ds2p/imaging/noise/noise_level.h>
#include <ds2p/imaging/patches/canvas.h>
#include <ds2p/imaging/patches/patch_dictionary.h>
#include <ds2p/imaging/patches/patch_groups.h>
#include <ds2p/imaging/patches/scales.h>
#include <ds2p/imaging/patches/tiles.h>
#include <ds2p/imaging/restore.h>

namespace ds2p {

using namespace internal;

namespace {

// Below, images are in units of σ.

constexpr int64_t kLeastSideToHalve = 32;

// A dictionary that is learnt from the image.
struct SparsePass {
  int64_t size;
  int64_t atoms;
  int64_t training_steps;
  int64_t step;  // One patch in so many is coded.
};

struct WienerPass {
  int64_t size;
  int64_t groups;
  int64_t step;
};

struct Recipe {
  std::vector<SparsePass> passes;
  std::optional<SparsePass> at_half_size;
  WienerPass wiener;
};

// A colour patch has three times the values, so it needs fewer pixels.
Recipe recipe_for(bool colour, bool fast) {
  if (fast) {
    return {.passes = {{.size = colour ? 6 : 8, .atoms = 160, .training_steps = 12, .step = 3}},
            .at_half_size = std::nullopt,
            .wiener = {.size = colour ? 7 : 9, .groups = 32, .step = 5}};
  }
  return {.passes = {{.size = colour ? 5 : 7, .atoms = 320, .training_steps = 64, .step = 1},
                     {.size = colour ? 7 : 11, .atoms = 320, .training_steps = 64, .step = 2}},
          .at_half_size = {{.size = colour ? 5 : 8, .atoms = 192, .training_steps = 16, .step = 1}},
          .wiener = {.size = colour ? 8 : 12, .groups = 192, .step = 2}};
}

// The best of some hundreds of atoms seldom takes more than 14σ² out of pure noise.
OmpOptions significant_atoms(const at::Tensor& atoms) {
  return {.sparsity = std::min(atoms.size(0), atoms.size(1)), .min_gain = std::sqrt(14.0)};
}

// Fine texture is spread over atoms that are each too weak to count. It shows as a residual that noise cannot explain,
// and such patches are coded on until it can.
SparseCodes code_patches(const SparseCoder& coder, const at::Tensor& atoms, const at::Tensor& patches) {
  constexpr double kDeviations = 1.5;
  const OmpOptions options = significant_atoms(atoms);
  SparseCodes codes = coder.encode(patches, options);
  // The norm of pure noise is about √features ± √½.
  const double bound = std::sqrt(atoms.size(1)) + kDeviations * std::sqrt(0.5);
  const at::Tensor textured = (reconstruct(codes, atoms).sub_(patches).norm(2, 1) > bound).nonzero().squeeze(1);
  if (textured.numel() == 0) return codes;
  return codes.replace(textured, coder.encode(patches.index_select(0, textured), OmpOptions{options.sparsity, bound}));
}

at::Tensor sparse_estimate(const at::Tensor& noisy, const at::Tensor& atoms, int64_t step) {
  const int64_t size = side_of(atoms, noisy.size(2));
  const at::Tensor corners = lattice_corners(noisy, size, step);
  const SparseCoder coder(atoms, corners.size(0));
  return average_patches(noisy, size, corners, [&](const at::Tensor& some, Canvas& canvas) {
    CentredPatches patches(noisy, size, some);
    const SparseCodes codes = code_patches(coder, atoms, patches.values);
    patches.values = reconstruct(codes, atoms);
    // Each atom lets one more dimension of the noise through.
    canvas.add(some, patches, (codes.offsets.diff() + 1).reciprocal());
  });
}

at::Tensor learnt_estimate(const at::Tensor& noisy, const SparsePass& pass, Random& random) {
  // With more atoms or more passes than these, a small image's noise would be learnt too.
  constexpr int64_t kLeastPixelsPerAtom = 200;
  constexpr int64_t kLeastPixelsPerStep = 1024;
  const int64_t pixels = noisy.size(0) * noisy.size(1);
  const int64_t size = fitting_size(noisy, pass.size);
  const int64_t count = std::min(pass.atoms, std::max(pixels / kLeastPixelsPerAtom, size * size));
  const int64_t steps = std::min(pass.training_steps, pixels / kLeastPixelsPerStep);
  const at::Tensor start = cosine_atoms(count, size, noisy.size(2));
  const at::Tensor atoms = learn_patch_atoms(noisy, start, significant_atoms(start), steps, random);
  return sparse_estimate(noisy, atoms, pass.step);
}

// The model's atoms as they look in an image, without their means.
at::Tensor atoms_of(const Model& model) {
  return centred_atoms(preprocessing_of(model).unwhiten(product(model.dictionaries).detach().to(at::kCPU, at::kDouble)),
                       patch_size(model));
}

int64_t channels_of(const std::optional<Model>& model) {
  return model ? preprocessing_of(*model).options.channels() : 1;
}

at::Tensor given_estimate(const at::Tensor& noisy, const Model& model, int64_t step) {
  const at::Tensor atoms = atoms_of(model);
  if (channels_of(model) == noisy.size(2)) return sparse_estimate(noisy, atoms, step);
  // Brightness and two hues are nearly independent, and an orthogonal change of colours leaves the noise white.
  const at::Tensor colours = overcomplete_dct(noisy.size(2), {noisy.size(2)}).to(at::kFloat);
  const at::Tensor turned = noisy.matmul(colours.t());
  for (const at::Tensor& channel : turned.split(1, 2))
    channel.copy_(sparse_estimate(channel.contiguous(), atoms, step));
  return turned.matmul(colours);
}

// Patches keep their noisy means, which leaves blotches wider than they are. At half the size, those fit in a patch.
at::Tensor with_coarse_scale(const at::Tensor& noisy, const at::Tensor& estimate, const SparsePass& pass,
                             Random& random) {
  constexpr double kTrust = 0.7;
  // Averaging four pixels halves the noise.
  const auto planes = [](const at::Tensor& image) { return image.permute({2, 0, 1}); };
  const at::Tensor small = (halved(planes(noisy)) * 2).permute({1, 2, 0}).contiguous();
  at::Tensor change = planes(learnt_estimate(small, pass, random)) / 2 - halved(planes(estimate));
  constexpr int kBlurs = 2;
  for (int blur = 0; blur < kBlurs; ++blur)
    change = at::avg_pool2d(change, 3, 1, 1, /*ceil_mode=*/false, /*count_include_pad=*/false);
  return estimate.add(doubled(change, planes(estimate)).permute({1, 2, 0}), kTrust);
}

// In its group's principal axes, a noisy coefficient is scaled by p²/(p² + 1), where p is the guide's.
at::Tensor wiener_estimate(const at::Tensor& noisy, const at::Tensor& guide, const WienerPass& pass, Random& random) {
  constexpr double kLeastVariance = 0.01;
  const int64_t size = fitting_size(noisy, pass.size);
  const PatchGroups groups(guide, size, pass.step, pass.groups, random);
  const std::vector<at::Tensor> axes = groups.summarise([&](const at::Tensor& scatter, int64_t count) {
    const auto [energies, vectors] = at::linalg_eigh(scatter);
    const auto weak = (energies < kLeastVariance * count).sum().item<int64_t>();
    return vectors.slice(1, weak).contiguous();
  });
  return groups.average([&](int64_t group, const at::Tensor& corners, Canvas& canvas) {
    const CentredPatches patches(guide, size, corners);
    const at::Tensor expected = patches.values.mm(axes[group]);
    const at::Tensor gains = expected.square();
    gains.div_(gains + 1);
    // The guide's means stand, and so does what it has along the group's weak axes.
    patches.values.addmm_(CentredPatches(noisy, size, corners).values.mm(axes[group]).mul_(gains).sub_(expected),
                          axes[group].t());
    canvas.add(corners, patches, gains.square_().sum(1).add_(1).reciprocal_());
  });
}

at::Tensor first_estimate(const at::Tensor& noisy, const Recipe& recipe, Random& random) {
  at::Tensor estimate = at::zeros_like(noisy);
  for (const SparsePass& pass : recipe.passes)
    estimate.add_(learnt_estimate(noisy, pass, random), 1.0 / std::ssize(recipe.passes));
  if (!recipe.at_half_size || fitting_size(noisy, kLeastSideToHalve) < kLeastSideToHalve) return estimate;
  return with_coarse_scale(noisy, estimate, *recipe.at_half_size, random);
}

at::Tensor denoise_tile(const at::Tensor& noisy, const DenoiseOptions& options, Random& random) {
  const Recipe recipe = recipe_for(noisy.size(2) > 1, options.fast);
  const at::Tensor guide = options.model ? given_estimate(noisy, *options.model, recipe.passes.front().step)
                                         : first_estimate(noisy, recipe, random);
  return wiener_estimate(noisy, guide, recipe.wiener, random);
}

void check_model(const Model& model, const at::Tensor& image) {
  check_stack(model.dictionaries);
  const int64_t size = patch_size(model);
  require(size > 1, "the model's patches must have at least 2 × 2 pixels");
  require(channels_of(model) <= image.size(2), "the model is for colour, and the image is grey");
  require(size <= std::min(image.size(0), image.size(1)),
          "an image of {} × {} pixels is smaller than the model's patch of {}", image.size(1), image.size(0), size);
}

}  // namespace

void check_denoising(const at::Tensor& image, const DenoiseOptions& options) {
  check_image(image);
  if (options.model) check_model(*options.model, image);
  validate(options.sigma, "sigma", AtLeast{0});
  if (options.missing.defined()) {
    check_inpainting(image, options.missing);
  } else if (image.is_floating_point()) {
    check_finite(image.flatten(1), "the image");
  }
}

Denoised denoise(const at::Tensor& image, const DenoiseOptions& options, const OnProgress& on_progress) {
  const SerialScope serial;
  check_denoising(image, options);
  // Grey that was saved as colour has the same noise in each channel, which would pass for detail.
  const bool needs_colour = channels_of(options.model) > 1;
  const at::Tensor whole = options.missing.defined() ? smoothly_filled(image, options.missing) : image;
  const at::Tensor pixels = !needs_colour && is_grey(whole) ? whole.slice(2, 0, 1) : whole;
  const double sigma =
      options.sigma ? *options.sigma
                    : estimate_noise(options.missing.defined() ? pixels.masked_fill(options.missing, NAN) : pixels);
  const at::Tensor result = at::empty(pixels.sizes(), working_type(image.scalar_type()));
  Random random(options.seed, "denoise");
  for_each_tile(result, on_progress, [&](const Tile& tile) {
    at::Tensor values = tile.of(pixels).to(at::kDouble);
    const at::Tensor middle = values.mean();
    const at::Tensor noisy = ((values - middle) / sigma).to(at::kFloat).contiguous();
    // Noise that float32 cannot tell from rounding is left alone.
    if (!(noisy.abs().max().item<double>() * rounding_level(at::kFloat) < 0.1)) return values;
    return denoise_tile(noisy, options, random).to(at::kDouble).mul_(sigma).add_(middle);
  });
  const bool clipped = options.white && sigma > 0;
  return {(clipped ? unclipped_values(result, sigma, *options.white) : result).expand_as(image), sigma};
}

}  // namespace ds2p
