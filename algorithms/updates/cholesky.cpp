#include <ds2p/algorithms/updates/cholesky.h>

#include <ATen/ATen.h>

#include <ds2p/core/runtime/parallel.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kTileSide = 256;
constexpr int64_t kBlockColumns = 64;

// Leaves L in the lower triangle, a column of tiles at a time: L_ik = (A_ik − Σ_(j<k) L_ij·L_kjᵀ)·L_kk⁻ᵀ.
void factorise(const at::Tensor& matrix) {
  for (int64_t first = 0; first < matrix.size(0); first += kTileSide) {
    const at::Tensor done = matrix.slice(0, first).slice(1, 0, first);
    const at::Tensor column = matrix.slice(0, first).slice(1, first, first + kTileSide);
    for_each_block(first > 0 ? column.size(0) : 0, kTileSide / 2, [&](const Block& block, int /*worker*/) {
      column.slice(0, block.begin, block.end)
          .addmm_(done.slice(0, block.begin, block.end), done.slice(0, 0, kTileSide).t(), 1, -1);
    });
    const at::Tensor corner = at::linalg_cholesky(column.slice(0, 0, kTileSide));
    column.slice(0, 0, kTileSide).copy_(corner);
    const at::Tensor below = column.slice(0, kTileSide);
    for_each_block(below.size(0), kTileSide, [&](const Block& block, int /*worker*/) {
      const at::Tensor tile = below.slice(0, block.begin, block.end);
      tile.copy_(at::linalg_solve_triangular(corner.t(), tile, /*upper=*/true, /*left=*/false));
    });
  }
}

}  // namespace

at::Tensor solve_by_cholesky(const at::Tensor& matrix, const at::Tensor& targets) {
  factorise(matrix);
  const at::Tensor solution = at::empty_like(targets);
  for_each_block(targets.size(1), kBlockColumns, [&](const Block& block, int /*worker*/) {
    const at::Tensor half =
        at::linalg_solve_triangular(matrix, targets.slice(1, block.begin, block.end), /*upper=*/false);
    solution.slice(1, block.begin, block.end).copy_(at::linalg_solve_triangular(matrix.t(), half, /*upper=*/true));
  });
  return solution;
}

}  // namespace ds2p::internal
