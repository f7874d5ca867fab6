#include <ds2p/imaging/patches/patch_dictionary.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/alternation/alternation.h>
#include <ds2p/algorithms/alternation/plain_coding.h>
#include <ds2p/algorithms/starts/dct.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/imaging/patches/canvas.h>

namespace ds2p::internal {

int64_t side_of(const at::Tensor& atoms, int64_t channels) { return std::llround(std::sqrt(atoms.size(1) / channels)); }

at::Tensor centred_atoms(const at::Tensor& atoms, int64_t size) {
  // What is left of a flat atom is rounding error.
  constexpr double kFlat = 1e-4;
  const at::Tensor pixels = unit_rows(atoms.to(at::kDouble)).reshape({atoms.size(0), size * size, -1});
  const at::Tensor centred = (pixels - pixels.mean(1, /*keepdim=*/true)).flatten(1);
  return unit_rows(centred * (centred.norm(2, 1, /*keepdim=*/true) > kFlat)).to(at::kFloat).contiguous();
}

at::Tensor cosine_atoms(int64_t atoms, int64_t size, int64_t channels) {
  constexpr int64_t kMostAtomsPerFeature = 6;
  const auto cosines = [&](int64_t count) {
    return overcomplete_dct(std::min(count, kMostAtomsPerFeature * size * size) + 1, {size, size}).slice(0, 1);
  };
  if (channels == 1) return centred_atoms(cosines(atoms), size);
  // Hue varies less than brightness, so it gets few atoms.
  const int64_t for_hue = ceil_div(atoms, 8);
  const at::Tensor colours = overcomplete_dct(channels, {channels});
  std::vector<at::Tensor> parts;
  for (const at::Tensor& colour : colours.split(1))
    parts.push_back(at::kron(cosines(parts.empty() ? atoms - 2 * for_hue : for_hue), colour));
  return centred_atoms(at::cat(parts), size);
}

at::Tensor random_corners(const at::Tensor& image, int64_t size, int64_t count, Random& random) {
  const int64_t height = image.size(0);
  const int64_t width = image.size(1);
  std::vector<int64_t> corners(count);
  for (int64_t& corner : corners) {
    corner = random.below(height - size + 1) * width;
    corner += random.below(width - size + 1);
  }
  return at::tensor(corners);
}

at::Tensor learn_patch_atoms(const at::Tensor& image, const at::Tensor& start, const OmpOptions& options, int64_t steps,
                             Random& random) {
  constexpr int64_t kBatchSize = 4096;
  const int64_t size = side_of(start, image.size(2));
  const int64_t count = std::min(kBatchSize, image.size(0) * image.size(1));
  Alternation alternation(start, omp_coding({options.sparsity}, options.min_gain), online_update({.bold = true}),
                          {.batch_size = count, .reseeds = false});
  for (int64_t step = 0; step < steps; ++step) {
    const auto cut = [&, corners = random_corners(image, size, count, random)](const at::Tensor& picked) {
      return CentredPatches(image, size, corners.index_select(0, picked)).values;
    };
    alternation.update(Source(count, start.size(1), cut).cached());
  }
  return alternation.dictionary();
}

}  // namespace ds2p::internal
