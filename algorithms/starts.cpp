#include <ds2p/algorithms/starts.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding.h>

namespace ds2p {

at::Tensor sample_atoms(const Source& samples, int64_t count, Random random) {
  const at::Tensor chosen = samples.rows(at::tensor(random.choose(std::min(count, samples.size()), samples.size())));
  const at::Tensor weights =
      normal_rows(at::arange(count - chosen.size(0)), chosen.size(0), random.below(1 << 30), "mixtures");
  return unit_rows(at::cat({chosen, weights.to(chosen.dtype()).mm(chosen)}));
}

Dictionaries start_from_samples(const Shape& shape, const Source& data, int64_t seed) {
  Dictionaries start(shape.depth());
  for (int64_t l = shape.depth() - 1; l >= 0; --l) {
    at::Tensor atoms = sample_atoms(data, shape.atoms[l], Random(seed, "start", l));
    if (l + 1 < shape.depth()) {
      const at::Tensor above = product(at::TensorList(start).slice(l + 1));
      const bool nonnegative = shape.has_nonnegative_codes(l + 1);
      const at::Tensor codes =
          omp(above, atoms, greedy_options(above, {shape.atom_sparsity(l), true, nonnegative})).to_dense();
      // A sample that is itself an atom above, or that none can code, would leave entries with nothing to grow from.
      const at::Tensor jitter = normal_rows(at::arange(codes.size(0)), codes.size(1), seed, "jitter");
      atoms = project_atoms(codes.add(jitter.to(codes.dtype()), 0.01), shape.atom_sparsity(l), nonnegative);
    }
    start[l] = atoms;
  }
  return start;
}

}  // namespace ds2p
