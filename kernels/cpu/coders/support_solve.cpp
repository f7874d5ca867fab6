#include <ds2p/kernels/cpu/coders/support_solve.h>

#include <algorithm>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ds2p/kernels/cpu/coders/support_solve.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <ds2p/core/runtime/parallel.h>
#include <ds2p/kernels/cpu/coders/inverse_factor-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {
namespace {

void solve_block(MatrixView<const double> atoms, double ridge, SparseView<double> sides, const Block& block,
                 double* solutions) {
  int64_t longest = 0;
  for (int64_t row = block.begin; row < block.end; ++row) longest = std::max(longest, std::ssize(sides.support(row)));
  InverseFactor<double> factor(longest);
  PaddedRow<double> overlaps(longest);
  PaddedRow<double> weights(longest);
  for (int64_t row = block.begin; row < block.end; ++row) {
    const Support support = sides.support(row);
    factor.clear();
    for (int64_t slot = 0; slot < std::ssize(support); ++slot) {
      dots(atoms.row(support[slot]), atoms, support.first(slot + 1), overlaps.data());
      const double energy = overlaps[slot] + ridge;
      const double pivot = energy - factor.project(overlaps.data(), weights.data());
      factor.append(weights.data(), energy, std::max(pivot, kEpsilon<double> * energy));
    }
    std::copy_n(sides.row_values(row), support.size(), weights.data());
    factor.solve(weights.data());
    std::copy_n(weights.data(), support.size(), solutions + sides.offsets[row]);
  }
}

void solve_rows(MatrixView<const double> dictionary, double ridge, SparseView<double> sides, double* solutions) {
  constexpr int64_t kBlockRows = 64;
  const PaddedMatrix<double> atoms(dictionary);
  for_each_block(sides.rows, kBlockRows, [&](const Block& block, int /*worker*/) {
    solve_block(atoms.view(), ridge, sides, block, solutions);
  });
}

}  // namespace
}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds2p::internal::cpu {

void solve_on_supports(MatrixView<const double> dictionary, double ridge, SparseView<double> sides, double* solutions) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(solve_rows)(dictionary, ridge, sides, solutions);
}

}  // namespace ds2p::internal::cpu
#endif
