#include <ds2p/algorithms/alternation/idle_atoms.h>

#include <algorithm>

#include <ATen/ATen.h>

namespace ds2p {
namespace {

// An atom is idle once two epochs have passed without it, since a rare atom may be a good one. In uses of the average
// atom, that wait is held between these bounds.
constexpr double kEpochs = 2;
constexpr double kLeastPatience = 30;
constexpr double kMostPatience = 2000;
constexpr double kLeastMeanUses = 4;

}  // namespace

IdleAtoms::IdleAtoms(int64_t atoms) : entries_since_use_(at::zeros({atoms}, at::kLong)) {}

at::Tensor IdleAtoms::observe(const at::Tensor& uses, int64_t samples, int64_t limit) {
  const auto entries = uses.sum().item<int64_t>();
  const auto atoms = static_cast<double>(uses.size(0));
  const double uses_in_epoch = population_ * std::max<double>(entries, 1) / static_cast<double>(samples) / atoms;
  if (uses_in_epoch < kLeastMeanUses) limit = 0;
  const double patience = std::clamp(kEpochs * uses_in_epoch, kLeastPatience, kMostPatience);
  entries_since_use_.add_(entries).masked_fill_(uses > 0, 0);
  const at::Tensor idle = (entries_since_use_ >= patience * atoms).nonzero().squeeze(1).slice(0, 0, limit);
  entries_since_use_.index_fill_(0, idle, 0);
  return idle;
}

}  // namespace ds2p
