#include <ds2p/models/implicit_gradient.h>

#include <ATen/ATen.h>

namespace ds2p {

at::Tensor with_implicit_gradient(const at::Tensor& codes, const at::Tensor& signals, const at::Tensor& dictionary,
                                  const SupportEquations& equations) {
  // Supports are padded to the longest with zero atoms, whose equations read x = 0.
  const int64_t longest = codes.size(0) == 0 ? 0 : codes.ne(0).sum(1).max().item<int64_t>();
  const at::Tensor support = std::get<1>(codes.abs().topk(longest, 1));
  // The Gram matrix squares a support's condition number, which float32 cannot afford.
  const at::Tensor values = codes.gather(1, support).to(at::kDouble).unsqueeze(2);
  const at::Tensor used = values.ne(0).to(at::kDouble);
  const at::Tensor atoms = dictionary.to(at::kDouble).index({support}) * used;
  const at::Tensor identity = at::eye(longest, values.options());
  const at::Tensor gram = atoms.bmm(atoms.mT());
  const at::Tensor matrix = (equations.diagonal ? gram * identity : gram) + (1 - used + equations.ridge) * identity;

  const at::Tensor correlations = atoms.bmm(signals.to(at::kDouble).unsqueeze(2));
  const at::Tensor shrinkage = (correlations - matrix.bmm(values)).detach();
  const at::Tensor solved = at::linalg_solve(matrix, correlations - shrinkage).squeeze(2);
  return codes.scatter_add(1, support, (solved - solved.detach()).to(codes.dtype()));
}

}  // namespace ds2p
