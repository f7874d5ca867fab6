#include <ds2p/kernels/gpu/updates.h>

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <ds2p/kernels/gpu/launch.h>

namespace ds2p::gpu {

at::Tensor reconstruct(const SparseCodes& codes, const at::Tensor& matrix) {
  const c10::Device device = matrix.device();
  const at::NoGradGuard no_grad;
  return std::get<0>(at::embedding_bag(matrix, codes.indices.to(device, at::kLong),
                                       codes.offsets.slice(0, 0, -1).to(device), false, /*mode: sum*/ 0, false,
                                       codes.values.to(device)));
}

// Each entry is paired with every entry of its row. index_put_ sorts the pairs, where atomic sums would round at
// random.
void add_code_gram(const SparseCodes& codes, const at::Tensor& gram) {
  constexpr int64_t kPairsAtOnce = int64_t{1} << 25;
  const auto longest = std::max<int64_t>(codes.offsets.diff().max().item<int64_t>(), 1);
  const int64_t rows = std::max<int64_t>(kPairsAtOnce / (longest * longest), 1);
  for (int64_t begin = 0; begin < codes.rows(); begin += rows) {
    const SparseCodes some = codes.slice(begin, std::min(begin + rows, codes.rows()));
    const at::Tensor offsets = some.offsets.to(gram.device());
    const at::Tensor atoms = some.indices.to(gram.device(), at::kLong);
    const at::Tensor values = some.values.to(gram.device());
    const at::Tensor lengths = offsets.diff();
    const at::Tensor row = at::repeat_interleave(lengths);
    const at::Tensor partners = lengths.take(row);
    const at::Tensor left = at::repeat_interleave(partners);
    const at::Tensor shifts = offsets.take(row) - (partners.cumsum(0) - partners);
    const at::Tensor right = at::arange(left.size(0), left.options()) + shifts.take(left);
    gram.view({-1}).index_put_({atoms.take(right).add_(atoms.take(left), codes.atoms)},
                               values.take(left) * values.take(right), /*accumulate=*/true);
  }
}

at::Tensor descend_coordinates(const at::Tensor& gram, const at::Tensor& targets, const at::Tensor& dictionary) {
  constexpr int64_t kBlockAtoms = 64;
  const at::Tensor atoms = dictionary.clone(at::MemoryFormat::Contiguous);
  for (int64_t begin = 0; begin < atoms.size(0); begin += kBlockAtoms) {
    const auto block = [&](const at::Tensor& matrix) { return matrix.slice(0, begin, begin + kBlockAtoms); };
    const at::Tensor slopes = at::addmm(block(targets), block(gram), atoms, 1, -1).contiguous();
    AT_DISPATCH_FLOATING_TYPES(atoms.scalar_type(), "descend_coordinates", [&] {
      launch(typename cuda::AtomDescent<scalar_t>::Job{.gram = block(gram).template data_ptr<scalar_t>() + begin,
                                                       .slopes = slopes.data_ptr<scalar_t>(),
                                                       .atoms = block(atoms).template data_ptr<scalar_t>(),
                                                       .stride = gram.stride(0),
                                                       .count = static_cast<int>(slopes.size(0)),
                                                       .features = static_cast<int>(slopes.size(1))},
             atoms.device());
    });
  }
  return atoms;
}

}  // namespace ds2p::gpu
