#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <ds2p/core/random.h>
#include <ds2p/imaging/patches/canvas.h>

namespace ds2p::internal {

/// An image's patches, grouped by the atom of a learnt dictionary that each is nearest to. The patches of a group are
/// alike enough to be taken as Gaussian (Yu, Sapiro and Mallat's piecewise linear estimation).
class PatchGroups {
 public:
  /// Groups one patch in `step`, in at most `most_groups`.
  PatchGroups(const at::Tensor& image, int64_t size, int64_t step, int64_t most_groups, Random& random);

  /// `make(scatter, count)` for each group that has members, from the sum `scatter` [features, features] of the outer
  /// products of `count` of its centred patches.
  [[nodiscard]] std::vector<at::Tensor> summarise(
      const std::function<at::Tensor(const at::Tensor& scatter, int64_t count)>& make) const;

  /// `average_patches`, with `paint(group, corners, canvas)` called on patches of one group at a time.
  [[nodiscard]] at::Tensor average(const std::function<void(int64_t, const at::Tensor&, Canvas&)>& paint) const;

 private:
  // For each group, those of `corners` that are its members.
  [[nodiscard]] std::vector<std::vector<int64_t>> members(const at::Tensor& corners) const;

  at::Tensor image_;
  int64_t size_;
  at::Tensor corners_;
  int64_t groups_;
  std::vector<int32_t> labels_;  // By corner.
};

}  // namespace ds2p::internal
