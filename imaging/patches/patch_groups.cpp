#include <ds2p/imaging/patches/patch_groups.h>

#include <algorithm>
#include <span>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coders.h>
#include <ds2p/imaging/patches/patch_dictionary.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kLeastMeanMembers = 100;
constexpr int64_t kMostScattered = 2048;
constexpr int64_t kTrainingSteps = 5;
// Large enough for each group's share of a block to make a fair matrix product.
constexpr int64_t kPaintedBlock = 16384;
constexpr int64_t kPaintedAtOnce = 256;

// Patches are drawn with a chance that follows their norm, since flat ones need few groups.
at::Tensor first_atoms(const at::Tensor& image, int64_t size, int64_t count, Random& random) {
  constexpr int64_t kCandidates = 16;
  const at::Tensor patches =
      CentredPatches(image, size, random_corners(image, size, kCandidates * count, random)).values;
  const at::Tensor bounds = patches.norm(2, 1).cumsum(0);
  const at::Tensor marks = (at::arange(count, at::kFloat) + 0.5) * (bounds[-1] / count);
  return centred_atoms(patches.index_select(0, at::searchsorted(bounds, marks)), size);
}

}  // namespace

PatchGroups::PatchGroups(const at::Tensor& image, int64_t size, int64_t step, int64_t most_groups, Random& random)
    : image_(image),
      size_(size),
      corners_(lattice_corners(image, size, step)),
      groups_(std::clamp<int64_t>(corners_.size(0) / kLeastMeanMembers, 1, most_groups)),
      labels_(image.size(0) * image.size(1)) {
  const OmpOptions nearest{.sparsity = 1};
  const SparseCoder coder(
      learn_patch_atoms(image, first_atoms(image, size, groups_, random), nearest, kTrainingSteps, random),
      corners_.size(0));
  const auto* places = corners_.const_data_ptr<int64_t>();
  for_each_block(corners_.size(0), Source::kBlockRows, [&](const Block& block, int /*worker*/) {
    const SparseCodes codes =
        coder.encode(CentredPatches(image, size, corners_.slice(0, block.begin, block.end)).values, nearest);
    const auto* offsets = codes.offsets.const_data_ptr<int64_t>();
    const auto* atoms = codes.indices.const_data_ptr<int32_t>();
    for (int64_t i = 0; i < block.size(); ++i)
      labels_[places[block.begin + i]] = offsets[i] < offsets[i + 1] ? atoms[offsets[i]] : 0;
  });
}

std::vector<std::vector<int64_t>> PatchGroups::members(const at::Tensor& corners) const {
  std::vector<std::vector<int64_t>> lists(groups_);
  for (const int64_t corner : std::span(corners.const_data_ptr<int64_t>(), corners.size(0)))
    lists[labels_[corner]].push_back(corner);
  return lists;
}

std::vector<at::Tensor> PatchGroups::summarise(
    const std::function<at::Tensor(const at::Tensor&, int64_t)>& make) const {
  const std::vector<std::vector<int64_t>> lists = members(corners_);
  std::vector<at::Tensor> summaries(groups_);
  for_each_block(groups_, 1, [&](const Block& group, int /*worker*/) {
    const int64_t count = std::ssize(lists[group.index]);
    if (count == 0) return;
    const at::Tensor some = at::tensor(lists[group.index]).slice(0, 0, count, ceil_div(count, kMostScattered));
    const at::Tensor patches = CentredPatches(image_, size_, some).values;
    summaries[group.index] = make(patches.t().mm(patches), patches.size(0));
  });
  return summaries;
}

at::Tensor PatchGroups::average(const std::function<void(int64_t, const at::Tensor&, Canvas&)>& paint) const {
  const auto by_group = [&](const at::Tensor& block, Canvas& canvas) {
    const std::vector<std::vector<int64_t>> lists = members(block);
    for (int64_t group = 0; group < groups_; ++group) {
      if (lists[group].empty()) continue;
      for (const at::Tensor& corners : at::tensor(lists[group]).split(kPaintedAtOnce)) paint(group, corners, canvas);
    }
  };
  return average_patches(image_, size_, corners_, by_group, kPaintedBlock);
}

}  // namespace ds2p::internal
