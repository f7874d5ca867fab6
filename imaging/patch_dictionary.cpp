#include <ds2p/imaging/patch_dictionary.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/alternation/updates.h>
#include <ds2p/algorithms/starts/dct.h>
#include <ds2p/imaging/planes.h>

namespace ds2p {

int64_t side_of(const at::Tensor& atoms, int64_t channels) { return std::llround(std::sqrt(atoms.size(1) / channels)); }

at::Tensor centred_atoms(const at::Tensor& atoms, int64_t size) {
  // What is left of a flat atom is rounding error.
  constexpr double kFlat = 1e-4;
  const at::Tensor planes = unit_rows(atoms.to(at::kDouble)).reshape({atoms.size(0), -1, size * size});
  const at::Tensor centred = (planes - planes.mean(2, /*keepdim=*/true)).flatten(1);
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
  return centred_atoms(at::cat({at::kron(colours.slice(0, 0, 1), cosines(atoms - 2 * for_hue)),
                                at::kron(colours.slice(0, 1), cosines(for_hue))}),
                       size);
}

at::Tensor random_corners(const at::Tensor& planes, int64_t size, int64_t count, Random& random) {
  const int64_t height = planes.size(1);
  const int64_t width = planes.size(2);
  std::vector<int64_t> corners(count);
  for (int64_t& corner : corners) {
    corner = random.below(height - size + 1) * width;
    corner += random.below(width - size + 1);
  }
  return at::tensor(corners);
}

at::Tensor learn_patch_atoms(const at::Tensor& planes, const at::Tensor& start, const OmpOptions& options,
                             int64_t steps, Random& random) {
  constexpr int64_t kBatchSize = 4096;
  const int64_t size = side_of(start, planes.size(0));
  const std::unique_ptr<UpdateStep> update = online_update();
  const int64_t count = std::min(kBatchSize, planes[0].numel());
  const at::Tensor batch = at::empty({count, start.size(1)}, at::kFloat);
  at::Tensor atoms = start;
  for (int64_t step = 0; step < steps; ++step) {
    const at::Tensor corners = random_corners(planes, size, count, random);
    const SparseCoder coder(atoms, count);
    std::vector<SparseCodes> parts(ceil_div(count, Source::kBlockRows));
    for_each_block(count, Source::kBlockRows, [&](const Block& block, int /*worker*/) {
      const CentredPatches patches(planes, size, corners.slice(0, block.begin, block.end));
      batch.slice(0, block.begin, block.end).copy_(patches.values);
      parts[block.index] = coder.encode(patches.values, options);
    });
    atoms = unit_rows(update->update(atoms, batch, {SparseCodes::concatenate(parts), {}})).contiguous();
  }
  return atoms;
}

}  // namespace ds2p
