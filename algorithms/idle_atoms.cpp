#include <ds2p/algorithms/idle_atoms.h>

#include <ATen/ATen.h>

namespace ds2p {
namespace {

// An atom is idle once the average atom has been used this often without it.
constexpr int64_t kPatience = 30;
constexpr double kLeastMeanUses = 4;

}  // namespace

IdleAtoms::IdleAtoms(int64_t atoms) : entries_since_use_(at::zeros({atoms}, at::kLong)) {}

at::Tensor IdleAtoms::observe(const at::Tensor& uses, int64_t samples, int64_t limit) {
  const auto entries = uses.sum().item<int64_t>();
  if (population_ * static_cast<double>(entries) < kLeastMeanUses * static_cast<double>(samples * uses.size(0)))
    limit = 0;
  entries_since_use_.add_(entries).masked_fill_(uses > 0, 0);
  const at::Tensor idle = (entries_since_use_ >= kPatience * uses.size(0)).nonzero().squeeze(1).slice(0, 0, limit);
  entries_since_use_.index_fill_(0, idle, 0);
  return idle;
}

}  // namespace ds2p
