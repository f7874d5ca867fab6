#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coders.h>
#include <ds2p/core/layers.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/data/patches.h>
#include <ds2p/imaging/patches/canvas.h>
#include <ds2p/imaging/patches/patch_dictionary.h>
#include <ds2p/imaging/patches/patch_groups.h>
#include <ds2p/imaging/patches/scales.h>
#include <ds2p/imaging/patches/tiles.h>
#include <ds2p/imaging/restore.h>

namespace ds2p {

using namespace internal;

namespace {

// Below, images are in units of the rms difference between neighbouring pixels.

constexpr int64_t kAtoms = 256;
constexpr int64_t kSparsity = 10;
constexpr int64_t kTrainingSteps = 8;
// The least gains of an atom. Training ignores what is faint enough to be an error of the fill.
constexpr double kCodingGain = 0.3;
constexpr double kTrainingGain = 1.5;
constexpr double kMostMissingToCode = 0.78;
constexpr double kMostGrowth = 2;
constexpr int64_t kSparseStep = 3;

constexpr int kGaussianRounds = 3;
constexpr int64_t kGaussianStep = 2;
constexpr int64_t kGroups = 128;
constexpr double kFloorVariance = 0.02;
constexpr int kGradientSteps = 10;

// holes [n, features] of 1 and 0 -> [n]: a patch that rests on few known pixels counts for little.
at::Tensor trust_in(const at::Tensor& holes) { return (1.01 - holes.mean(1)).square_(); }

// Lowers x·precision·xᵀ over the holes of each row x of `patches`, by conjugate gradients.
void minimise(const at::Tensor& patches, const at::Tensor& holes, const at::Tensor& precision) {
  constexpr double kTiny = 1e-20;
  const auto dot = [](const at::Tensor& a, const at::Tensor& b) { return (a * b).sum(1, /*keepdim=*/true); };
  const at::Tensor gradient = patches.mm(precision).mul_(holes);
  const at::Tensor direction = gradient.clone();
  at::Tensor energy = dot(gradient, gradient);
  for (int step = 0; step < kGradientSteps; ++step) {
    const at::Tensor change = direction.mm(precision).mul_(holes);
    const at::Tensor curvature = dot(direction, change);
    const at::Tensor length = at::where(curvature > kTiny, energy / curvature, 0);
    patches.addcmul_(direction, length, -1);
    gradient.addcmul_(change, length, -1);
    const at::Tensor before = std::exchange(energy, dot(gradient, gradient));
    direction.mul_(energy / before.clamp_min_(kTiny)).add_(gradient);
  }
}

class Inpainter {
 public:
  Inpainter(const at::Tensor& fill, const at::Tensor& missing, Random& random)
      : fill_(fill),
        missing_(missing),
        holes_(missing.expand_as(fill).to(at::kFloat).contiguous()),
        size_(fitting_size(fill, fill.size(2) == 1 ? 9 : 6)),
        random_(random) {}

  at::Tensor run() {
    const at::Tensor cosines = cosine_atoms(kAtoms, size_, fill_.size(2));
    accept(sparse_fill(cosines));
    accept(sparse_fill(learn_patch_atoms(fill_, cosines, coding(kTrainingGain), kTrainingSteps, random_)));
    for (int round = 0; round < kGaussianRounds; ++round) accept(gaussian_fill());
    return fill_;
  }

 private:
  void accept(const at::Tensor& estimate) { fill_ = at::where(missing_, estimate, fill_).contiguous(); }

  [[nodiscard]] OmpOptions coding(double min_gain) const {
    // A code with nearly as many atoms as there are known pixels fits anything.
    constexpr double kKnownPixelsPerAtom = 3.5;
    const double known = (1 - holes_.mean().item<double>()) * size_ * size_;
    return {.sparsity = std::clamp<int64_t>(std::llround(known / kKnownPixelsPerAtom), 1, kSparsity),
            .min_gain = min_gain};
  }

  // The patches that have holes, and enough else to be coded.
  [[nodiscard]] at::Tensor codable_corners() const {
    const at::Tensor corners = lattice_corners(fill_, size_, kSparseStep);
    const at::Tensor by_corner = holes_.select(2, 0).unfold(0, size_, 1).mean(2).unfold(1, size_, 1).mean(2);
    const at::Tensor shares = at::constant_pad_nd(by_corner, {0, size_ - 1}).take(corners);
    return corners.masked_select((shares > 0) & (shares <= kMostMissingToCode));
  }

  [[nodiscard]] at::Tensor sparse_fill(const at::Tensor& atoms) const {
    const SparseCoder coder(atoms, /*expected_signals=*/0);
    const OmpOptions options = coding(kCodingGain);
    return average_patches(fill_, size_, codable_corners(), [&](const at::Tensor& corners, Canvas& canvas) {
      // The fill so far gives a better mean than the known pixels alone.
      CentredPatches patches(fill_, size_, corners);
      const at::Tensor holes = cut_patches(holes_, size_, corners);
      const at::Tensor coded = reconstruct(coder.encode(patches.values, options, holes.to(at::kBool)), atoms);
      // An atom that is faint on the known pixels can get a wild coefficient. Such a patch stays as it was.
      const at::Tensor wild =
          coded.norm(2, 1, /*keepdim=*/true) > kMostGrowth * patches.values.norm(2, 1, /*keepdim=*/true);
      patches.values = at::where(wild, patches.values, coded);
      canvas.add(corners, patches, trust_in(holes));
    });
  }

  // For each group, the inverse of its covariance, made blind to a patch's means.
  [[nodiscard]] std::vector<at::Tensor> precisions_of(const PatchGroups& groups) const {
    const int64_t pixels = size_ * size_;
    const at::Tensor identity = at::eye(fill_.size(2) * pixels, at::kDouble);
    const at::Tensor centring =
        identity - at::kron(at::ones({pixels, pixels}, at::kDouble) / pixels, at::eye(fill_.size(2), at::kDouble));
    // The image's own covariance counts as a few members, so that a small group does not merely repeat its fill.
    constexpr double kSharedMembers = 3;
    constexpr int64_t kTypicalPatches = 4096;
    const at::Tensor typical =
        CentredPatches(fill_, size_, random_corners(fill_, size_, kTypicalPatches, random_)).values;
    const at::Tensor shared = typical.t().mm(typical) * (kSharedMembers / kTypicalPatches);
    return groups.summarise([&](const at::Tensor& scatter, int64_t count) {
      const at::Tensor covariance = (scatter + shared).to(at::kDouble) / (count + kSharedMembers);
      // The floor also outweighs the scatter's rounding.
      const double floor = kFloorVariance + 4 * rounding_level(at::kFloat) * covariance.trace().item<double>();
      return centring.mm(at::linalg_solve(covariance.add(identity, floor), centring)).to(at::kFloat);
    });
  }

  [[nodiscard]] at::Tensor gaussian_fill() const {
    const PatchGroups groups(fill_, size_, kGaussianStep, kGroups, random_);
    const std::vector<at::Tensor> precisions = precisions_of(groups);
    return groups.average([&](int64_t group, const at::Tensor& corners, Canvas& canvas) {
      const at::Tensor holes = cut_patches(holes_, size_, corners);
      if (holes.sum().item<double>() == 0) return;
      const CentredPatches patches(fill_, size_, corners);
      minimise(patches.values, holes, precisions[group]);
      canvas.add(corners, patches, trust_in(holes));
    });
  }

  at::Tensor fill_;
  at::Tensor missing_;
  at::Tensor holes_;  // `missing_` in every channel, as 1 and 0.
  int64_t size_;
  Random& random_;
};

}  // namespace

void check_inpainting(const at::Tensor& image, const at::Tensor& missing) {
  check_image(image);
  require(missing.scalar_type() == at::kBool && missing.sizes() == image.slice(2, 0, 1).sizes(),
          "missing must be bool [height, width, 1]");
  require(!missing.all().item<bool>(), "the mask leaves no pixel known: it must be non-zero only where one is missing");
  if (image.is_floating_point()) check_finite(image.masked_fill(missing, 0).flatten(1), "the known part of the image");
}

at::Tensor inpaint(const at::Tensor& image, const at::Tensor& missing, int64_t seed, const OnProgress& on_progress) {
  const SerialScope serial;
  check_inpainting(image, missing);
  const at::Tensor result = smoothly_filled(image, missing);
  Random random(seed, "inpaint");
  for_each_tile(result, on_progress, [&](const Tile& tile) {
    const at::Tensor holes = tile.of(missing);
    at::Tensor smooth = tile.of(result).to(at::kDouble, /*non_blocking=*/false, /*copy=*/true);
    const double contrast =
        std::sqrt((smooth.diff(1, 0).square().mean() + smooth.diff(1, 1).square().mean()).item<double>() / 2);
    if (!holes.any().item<bool>() || holes.all().item<bool>() || !std::isnormal(contrast)) return smooth;
    const at::Tensor middle = smooth.mean();
    const at::Tensor fill = Inpainter(((smooth - middle) / contrast).to(at::kFloat).contiguous(), holes, random).run();
    return at::where(holes, fill.to(at::kDouble) * contrast + middle, smooth);
  });
  return result;
}

}  // namespace ds2p
