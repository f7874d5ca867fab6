#include <ds2p/algorithms/updates/shear.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/runtime/parallel.h>
#include <ds2p/kernels/ops/tensor_views.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kLeastUsers = 6;
constexpr int64_t kMostUsers = 64;  // Enough to tell.
constexpr double kSpread = 0.3;
// Below this, half as many users are evidence enough.
constexpr double kNeverStructure = 1e-5;

// The small ratio that most users agree on, or 0. Users who need the partner anyway have no say.
double steady_ratio(std::vector<double>& ratios, int64_t users, const ShearTest& test) {
  const auto silent =
      static_cast<int64_t>(std::erase_if(ratios, [&](double ratio) { return std::abs(ratio) > test.largest_ratio; }));
  if (std::ssize(ratios) < kLeastUsers) return 0;
  const auto middle = ratios.begin() + std::ssize(ratios) / 2;
  std::ranges::nth_element(ratios, middle);
  const double median = *middle;
  const auto near = std::ranges::count_if(
      ratios, [&](double ratio) { return std::abs(ratio - median) <= kSpread * std::abs(median); });
  const double share = std::abs(median) < kNeverStructure ? test.agreeing_share / 2 : test.agreeing_share;
  return near >= kLeastUsers && static_cast<double>(near) >= share * static_cast<double>(users - silent) ? median : 0;
}

// Adds to each atom's `ratios` those of its coefficients to `coefficients` among the `users`. Returns the atoms met.
std::vector<int32_t> collect_ratios(cpu::SparseView<double> codes, cpu::Support users, const double* coefficients,
                                    std::vector<std::vector<double>>& ratios) {
  std::vector<int32_t> partners;
  for (size_t use = 0; use < users.size(); ++use) {
    for (int64_t entry = codes.offsets[users[use]]; entry < codes.offsets[users[use] + 1]; ++entry) {
      const int32_t partner = codes.indices[entry];
      if (ratios[partner].empty()) partners.push_back(partner);
      ratios[partner].push_back(codes.values[entry] / coefficients[use]);
    }
  }
  return partners;
}

}  // namespace

at::Tensor unshear(const at::Tensor& atoms, const SparseCodes& codes, const ShearTest& test) {
  constexpr int64_t kBlockAtoms = 32;
  const SparseCodes wide{codes.offsets, codes.indices, codes.values.to(at::kDouble), codes.atoms};
  const SparseCodes transposed = wide.transposed();
  const auto rows = sparse_view<double>(wide);
  const auto users = sparse_view<double>(transposed);
  const at::Tensor mended = atoms.clone();
  std::vector scratch(worker_count(), std::vector<std::vector<double>>(codes.atoms));
  for_each_block(codes.atoms, kBlockAtoms, [&](const Block& block, int worker) {
    std::vector<std::vector<double>>& ratios = scratch[worker];
    for (int64_t atom = block.begin; atom < block.end; ++atom) {
      const int64_t count = std::min(std::ssize(users.support(atom)), kMostUsers);
      if (count < kLeastUsers) continue;
      for (const int32_t partner :
           collect_ratios(rows, users.support(atom).first(count), users.row_values(atom), ratios)) {
        const double ratio = partner == atom ? 0 : steady_ratio(ratios[partner], count, test);
        if (ratio != 0) mended[atom].add_(atoms[partner], ratio);
        ratios[partner].clear();
      }
    }
  });
  return mended;
}

}  // namespace ds2p::internal
