#include <ds2p/algorithms/starts/starts.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/algorithms/starts/dct.h>
#include <ds2p/algorithms/starts/spectral_start.h>
#include <ds2p/core/linalg/blocked_product.h>
#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/data/rows/bounded_sample.h>

namespace ds2p::internal {
namespace {

// The right singular vectors that the samples have any energy along, the strongest first.
at::Tensor singular_vectors(const Source& data, int64_t count, int64_t seed) {
  const at::Tensor rows = bounded_sample(data, data.features(), 1, seed).all().to(at::kDouble);
  // From the smaller of the two Gram matrices, which is many times quicker than an SVD.
  const bool tall = rows.size(0) >= rows.size(1);
  const auto [values, vectors] =
      at::linalg_eigh(tall ? blocked_product(rows.t(), rows) : blocked_product(rows, rows.t()));
  const at::Tensor leading = vectors.t().index({values > 1e-12 * values[-1]}).flip(0).slice(0, 0, count);
  return tall ? leading : blocked_product(leading, rows);
}

at::Tensor outer_atoms(Start kind, const Shape& shape, const Source& data, int64_t seed,
                       const std::vector<int64_t>& grid, const Deadline* deadline) {
  const int64_t count = shape.atoms.back();
  const int64_t sparsity = std::max<int64_t>(shape.hidden_sparsity(shape.depth() - 1), 2);
  switch (kind) {
    case Start::kRandom:
      return normal_rows(at::arange(count), data.features(), seed, "random start");
    case Start::kDct:
      return overcomplete_dct(count, grid.empty() ? std::vector{data.features()} : grid);
    case Start::kSvd:
      return singular_vectors(data, count, seed);
    case Start::kSpectral:
      return spectral_atoms(data, count, sparsity, Eigensolver::kPower, seed, deadline);
    case Start::kSpectralOja:
      return spectral_atoms(data, count, sparsity, Eigensolver::kOja, seed, deadline);
    default:
      return at::empty({0, data.features()});
  }
}

}  // namespace

at::Tensor sample_atoms(const Source& samples, int64_t count, Random random) {
  const at::Tensor chosen = samples.sample(count, random).gathered();
  const at::Tensor weights =
      normal_rows(at::arange(count - chosen.size(0)), chosen.size(0), random.below(1 << 30), "mixtures");
  return unit_rows(at::cat({chosen, weights.to(chosen.dtype()).mm(chosen)}));
}

at::Tensor extreme_samples(const Source& samples, int64_t count, int64_t seed) {
  constexpr int64_t kValues = 1 << 20;
  const at::Tensor rows =
      samples.sample(std::max(kValues / samples.features(), 4 * count), Random(seed, "extremes")).gathered();
  const at::Tensor left = rows.square().sum(1);
  const at::Tensor axes = rows.new_zeros({count, rows.size(1)});
  const at::Tensor chosen = at::empty_like(axes);
  for (int64_t atom = 0; atom < count; ++atom) {
    const auto row = left.argmax().item<int64_t>();
    const at::Tensor earlier = axes.slice(0, 0, atom);
    chosen[atom] = rows[row];
    axes[atom] = unit_rows((rows[row] - earlier.t().mv(earlier.mv(rows[row]))).unsqueeze(0))[0];
    left.sub_(rows.mv(axes[atom]).square())[row] = -1;
  }
  return unit_rows(chosen);
}

at::Tensor with_common_axes(const at::Tensor& atoms, const at::Tensor& signals, int64_t most) {
  constexpr double kMostOfTheRest = 0.75;
  const at::Tensor rows = unit_rows(signals);
  const at::Tensor axes = unit_rows(singular_vectors(rows, most, 0)).to(atoms.dtype());
  if (axes.size(0) == 0) return atoms;
  const at::Tensor energies = rows.mm(axes.t()).to(at::kDouble).square().sum(0);
  const at::Tensor left = rows.to(at::kDouble).square().sum() - energies.cumsum(0) + energies;
  const auto count = ((energies > kMostOfTheRest * left) * at::arange(1, axes.size(0) + 1)).max().item<int64_t>();
  const at::Tensor common = axes.slice(0, 0, count);
  const at::Tensor overlaps = atoms.mm(common.t());
  const at::Tensor rest = atoms.addmm(overlaps, common, 1, -1);
  return unit_rows(rest.index_copy(0, std::get<1>(overlaps.norm(2, 1).topk(count)), common));
}

Dictionaries make_start(Start kind, const Shape& shape, const Source& data, int64_t seed,
                        const std::vector<int64_t>& grid, std::optional<double> run_seconds) {
  const Deadline deadline(run_seconds ? std::optional(*run_seconds / 2) : std::nullopt, nullptr);
  Dictionaries start(shape.depth());
  for (int64_t l = shape.depth() - 1; l >= 0; --l) {
    at::Tensor atoms = sample_atoms(data, shape.atoms[l], Random(seed, "start", l));
    if (l + 1 == shape.depth()) {
      const at::Tensor chosen = unit_rows(outer_atoms(kind, shape, data, seed, grid, &deadline));
      atoms.slice(0, 0, chosen.size(0)).copy_(chosen);
    } else {
      const at::Tensor above = product(at::TensorList(start).slice(l + 1));
      const bool nonnegative = shape.has_nonnegative_codes(l + 1);
      const CodeBudget budget{std::max<int64_t>(shape.atom_sparsity(l), 1), nonnegative};
      const at::Tensor codes = omp(above, atoms, greedy_options(above, budget)).to_dense();
      if (kind == Start::kRandom) codes.zero_();
      // A sample that is itself an atom above, or that none can code, would leave entries with nothing to grow from.
      const at::Tensor jitter = normal_rows(at::arange(codes.size(0)), codes.size(1), seed, "jitter");
      atoms = Layer{codes.add(jitter.to(codes.dtype()), 0.01), shape.atom_sparsity(l), nonnegative}.projected();
    }
    start[l] = atoms;
  }
  return start;
}

}  // namespace ds2p::internal
