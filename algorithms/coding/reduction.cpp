#include <ds2p/algorithms/coding/reduction.h>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coders.h>
#include <ds2p/core/linalg/blocked_product.h>

namespace ds2p::internal {

// With D·Dᵀ = L·Lᵀ, the atoms are the rows of L, and a signal y is L⁻¹·D·yᵀ.
Reduction reduced(const at::Tensor& dictionary, const Source& samples) {
  constexpr int64_t kLeastGain = 2;
  constexpr double kRidge = 1e-12;  // Atoms may depend on one another.
  constexpr double kLostInRidge = 10 * kRidge;
  const int64_t atoms = dictionary.size(0);
  if (!samples.is_sparse() || samples.features() < kLeastGain * atoms || kLeastGain * samples.size() < atoms)
    return {dictionary, samples};
  const at::Tensor columns = dictionary.t().to(at::kDouble, false, true, at::MemoryFormat::Contiguous);
  const at::Tensor gram = blocked_product(columns.t(), columns);
  const at::Tensor squares = gram.diagonal();
  const at::Tensor zero = squares == 0;
  squares.mul_(1 + kRidge).masked_fill_(zero, 1);
  const at::Tensor factor = at::linalg_cholesky(gram);
  const auto read = [=, dtype = dictionary.scalar_type()](const at::Tensor& picked) {
    SparseCodes rows = samples.sparse_rows(picked);
    rows.values = rows.values.to(at::kDouble);
    const at::Tensor inside =
        at::linalg_solve_triangular(factor.t(), reconstruct(rows, columns), /*upper=*/true, /*left=*/false);
    const at::Tensor whole = rows.norms().square_();
    const at::Tensor outside = (whole * (1 - kLostInRidge) - inside.square().sum(1)).relu_().sqrt_();
    return at::cat({inside, outside.unsqueeze(1)}, 1).to(dtype);
  };
  return {at::constant_pad_nd(factor * ~zero.unsqueeze(1), {0, 1}).to(dictionary.dtype()).contiguous(),
          Source(samples.size(), atoms + 1, read).divided(samples.division())};
}

}  // namespace ds2p::internal
