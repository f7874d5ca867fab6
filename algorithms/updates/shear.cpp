#include <ds2p/algorithms/updates/shear.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/kernels/ops/tensor_views.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kLeastUsers = 6;
constexpr int64_t kMostUsers = 64;  // Enough to tell.
constexpr double kSpread = 0.3;
// A larger ratio is more likely to be structure: two atoms that a deeper atom mixes.
constexpr double kLargestRatio = 0.3;
constexpr double kAgreeingShare = 0.6;
// Below this, half as many users are evidence enough.
constexpr double kNeverStructure = 1e-5;

// The small ratio that most users agree on, or 0. Users who need the partner anyway have no say.
double steady_ratio(std::vector<double>& ratios, int64_t users) {
  const auto silent =
      static_cast<int64_t>(std::erase_if(ratios, [&](double ratio) { return std::abs(ratio) > kLargestRatio; }));
  if (std::ssize(ratios) < kLeastUsers) return 0;
  const auto middle = ratios.begin() + std::ssize(ratios) / 2;
  std::ranges::nth_element(ratios, middle);
  const double median = *middle;
  const auto near = std::ranges::count_if(
      ratios, [&](double ratio) { return std::abs(ratio - median) <= kSpread * std::abs(median); });
  const double share = std::abs(median) < kNeverStructure ? kAgreeingShare / 2 : kAgreeingShare;
  return near >= kLeastUsers && static_cast<double>(near) >= share * static_cast<double>(users - silent) ? median : 0;
}

// Calls `look(atom, partner, ratios, users)` with the ratios of the partner's coefficients to the atom's, among some
// `users` of the atom. Threads share out the atoms.
void for_each_partner(const SparseCodes& codes,
                      const std::function<void(int64_t, int64_t, std::vector<double>&, int64_t)>& look) {
  constexpr int64_t kBlockAtoms = 32;
  const SparseCodes wide{codes.offsets, codes.indices, codes.values.to(at::kDouble), codes.atoms};
  const SparseCodes transposed = wide.transposed();
  const auto rows = sparse_view<double>(wide);
  const auto users = sparse_view<double>(transposed);
  std::vector scratch(worker_count(), std::vector<std::vector<double>>(codes.atoms));
  for_each_block(codes.atoms, kBlockAtoms, [&](const Block& block, int worker) {
    std::vector<std::vector<double>>& ratios = scratch[worker];
    for (int64_t atom = block.begin; atom < block.end; ++atom) {
      const int64_t count = std::min(std::ssize(users.support(atom)), kMostUsers);
      std::vector<int32_t> partners;
      for (int64_t use = 0; use < count; ++use) {
        const int32_t row = users.support(atom)[use];
        for (int64_t entry = rows.offsets[row]; entry < rows.offsets[row + 1]; ++entry) {
          const int32_t partner = rows.indices[entry];
          if (partner == atom) continue;
          if (ratios[partner].empty()) partners.push_back(partner);
          ratios[partner].push_back(rows.values[entry] / users.row_values(atom)[use]);
        }
      }
      for (const int32_t partner : partners) {
        look(atom, partner, ratios[partner], count);
        ratios[partner].clear();
      }
    }
  });
}

// The largest group of ratios that are all but equal.
std::span<const double> most_alike(std::vector<double>& ratios) {
  constexpr double kAlike = 0.1;
  std::ranges::sort(ratios);
  std::span<const double> best;
  for (auto first = ratios.begin(); first != ratios.end(); ++first) {
    const std::span<const double> group(first,
                                        std::upper_bound(first, ratios.end(), *first + kAlike * std::abs(*first)));
    if (group.size() > best.size()) best = group;
  }
  return best;
}

}  // namespace

at::Tensor unshear(const at::Tensor& atoms, const SparseCodes& codes) {
  const at::Tensor mended = atoms.clone();
  for_each_partner(codes, [&](int64_t atom, int64_t partner, std::vector<double>& ratios, int64_t users) {
    if (const double ratio = steady_ratio(ratios, users); ratio != 0) mended[atom].add_(atoms[partner], ratio);
  });
  return mended;
}

at::Tensor untangle(const at::Tensor& atoms, const SparseCodes& codes) {
  struct Change {
    int64_t freed = 0;
    int64_t atom = 0;
    int64_t partner = 0;
    double ratio = 0;
  };
  std::vector<Change> changes(codes.atoms);
  for_each_partner(codes, [&](int64_t atom, int64_t partner, std::vector<double>& ratios, int64_t users) {
    const int64_t without = users - std::ssize(ratios);
    if (2 * without >= users) return;
    const std::span<const double> group = most_alike(ratios);
    const int64_t freed = std::ssize(group) - without;
    if (freed > changes[atom].freed && std::ssize(group) >= std::max(kVouchingUses, users / 4))
      changes[atom] = {freed, atom, partner, group[group.size() / 2]};
  });
  std::erase_if(changes, [](const Change& change) { return change.freed == 0; });
  std::ranges::stable_sort(changes, std::greater(), &Change::freed);
  const at::Tensor mended = atoms.clone();
  std::vector<bool> changed(codes.atoms);
  std::vector<bool> needed(codes.atoms);
  for (const auto& [freed, atom, partner, ratio] : changes) {
    if (needed[atom] || changed[partner]) continue;
    changed[atom] = needed[partner] = true;
    mended[atom].add_(atoms[partner], ratio);
  }
  return mended;
}

std::vector<std::vector<int64_t>> parents_of(const SparseCodes& codes) {
  // Of the uses that chance leaves.
  constexpr double kTogether = 0.4;
  const at::Tensor counts = codes.indices.bincount({}, codes.atoms);
  const auto uses = counts.accessor<int64_t, 1>();
  std::vector<std::vector<int64_t>> parents(codes.atoms);
  for_each_partner(codes, [&](int64_t atom, int64_t partner, std::vector<double>& ratios, int64_t users) {
    const double chance = static_cast<double>(uses[partner]) / static_cast<double>(codes.rows());
    const double share = static_cast<double>(ratios.size()) / static_cast<double>(users);
    if (uses[partner] > uses[atom] && std::ssize(ratios) >= kLeastUsers && share > chance + kTogether * (1 - chance))
      parents[atom].push_back(partner);
  });
  return parents;
}

}  // namespace ds2p::internal
