#include <ds2p/algorithms/alternation/idle_atoms.h>

#include <algorithm>

#include <ATen/ATen.h>

namespace ds2p::internal {
namespace {

// An atom is idle once two epochs have passed without it, since a rare atom may be a good one. In uses of the average
// atom, that wait is held between these bounds.
constexpr double kEpochs = 2;
constexpr double kLeastPatience = 30;
constexpr double kMostPatience = 2000;
constexpr double kLeastMeanUses = 4;
// A smaller residual holds no new atom.
constexpr double kUnexplained = 0.01;

}  // namespace

IdleAtoms::IdleAtoms(int64_t atoms) : entries_since_use_(at::zeros({atoms}, at::kLong)) {}

at::Tensor IdleAtoms::reseed(const at::Tensor& atoms, const at::Tensor& uses, const at::Tensor& residuals,
                             const std::function<at::Tensor(const at::Tensor&)>& left_of) {
  const auto entries = uses.sum().item<int64_t>();
  const auto count = static_cast<double>(uses.size(0));
  const double uses_in_epoch =
      population_ * std::max<double>(entries, 1) / static_cast<double>(residuals.size(0)) / count;
  const int64_t limit = uses_in_epoch < kLeastMeanUses ? 0 : (residuals > kUnexplained).sum().item<int64_t>();
  const double patience = std::clamp(kEpochs * uses_in_epoch, kLeastPatience, kMostPatience);
  entries_since_use_.add_(entries).masked_fill_(uses > 0, 0);
  const at::Tensor idle = (entries_since_use_ >= patience * count).nonzero().squeeze(1).slice(0, 0, limit);
  entries_since_use_.index_fill_(0, idle, 0);
  if (idle.numel() > 0)
    atoms.index_copy_(0, idle.to(atoms.device()), left_of(std::get<1>(residuals.topk(idle.numel()))));
  return idle;
}

}  // namespace ds2p::internal
