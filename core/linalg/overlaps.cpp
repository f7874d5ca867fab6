#include <ds2p/core/linalg/overlaps.h>

#include <ATen/ATen.h>

#include <ds2p/core/runtime/parallel.h>

namespace ds2p::internal {

namespace {

constexpr int64_t kBlockAtoms = 256;

}  // namespace

std::tuple<at::Tensor, at::Tensor> largest_overlaps(const at::Tensor& atoms, int64_t count, bool keep_sign,
                                                    const at::Tensor& stand_ins) {
  const at::Tensor overlaps = atoms.new_empty({atoms.size(0), count});
  const at::Tensor others = at::empty({atoms.size(0), count}, at::kLong);
  for_each_block(atoms.size(0), kBlockAtoms, [&](const Block& block, int /*worker*/) {
    const at::Tensor gram = (stand_ins.defined() ? stand_ins : atoms).slice(0, block.begin, block.end).mm(atoms.t());
    gram.diagonal(block.begin).zero_();
    if (!keep_sign) gram.abs_();
    const auto [largest, places] = count == 1 ? gram.max(1, /*keepdim=*/true) : gram.topk(count, 1);
    overlaps.slice(0, block.begin, block.end).copy_(largest);
    others.slice(0, block.begin, block.end).copy_(places);
  });
  return {overlaps, others};
}

at::Tensor overlaps_with_earlier(const at::Tensor& atoms, bool keep_sign) {
  const at::Tensor overlaps = atoms.new_empty({atoms.size(0)});
  for_each_block(atoms.size(0), kBlockAtoms, [&](const Block& block, int /*worker*/) {
    const at::Tensor gram =
        atoms.slice(0, block.begin, block.end).mm(atoms.slice(0, 0, block.end).t()).tril_(block.begin - 1);
    overlaps.slice(0, block.begin, block.end).copy_((keep_sign ? gram : gram.abs_()).amax(1));
  });
  return overlaps;
}

}  // namespace ds2p::internal
