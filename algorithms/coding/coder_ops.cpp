// The coders as LibTorch ops, for TorchScript and Python. Each returns the offsets, indices and values of its codes,
// as torch.sparse_csr_tensor takes them.
#include <optional>
#include <tuple>

#include <torch/library.h>

#include <ds2p/algorithms/coders.h>

namespace ds2p {
namespace {

using Rows = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

Rows rows_of(const SparseCodes& codes) { return {codes.offsets, codes.indices.to(at::kLong), codes.values}; }

Rows omp_op(const at::Tensor& dictionary, const at::Tensor& signals, int64_t sparsity, double tolerance,
            bool nonnegative, const std::optional<at::Tensor>& missing, double min_gain) {
  return rows_of(
      omp(dictionary, signals, {sparsity, tolerance, nonnegative, min_gain}, missing.value_or(at::Tensor())));
}

Rows lasso_op(const at::Tensor& dictionary, const at::Tensor& signals, double penalty, double tolerance, double ridge,
              std::optional<int64_t> max_atoms, bool nonnegative, const std::optional<at::Tensor>& missing) {
  const LassoOptions options{penalty, tolerance, ridge, max_atoms, nonnegative};
  return rows_of(lasso(dictionary, signals, options, missing.value_or(at::Tensor())));
}

Rows threshold_op(const at::Tensor& dictionary, const at::Tensor& signals, double level,
                  std::optional<int64_t> sparsity, bool nonnegative, const std::optional<at::Tensor>& missing) {
  return rows_of(threshold(dictionary, signals, {level, sparsity, nonnegative}, missing.value_or(at::Tensor())));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ds2p, library) {
  library.def(
      "omp(Tensor dictionary, Tensor signals, int sparsity, float tolerance=0., bool nonnegative=False, "
      "Tensor? missing=None, float min_gain=0.) -> (Tensor, Tensor, Tensor)");
  // `lambda` is a keyword in Python.
  library.def(
      "lasso(Tensor dictionary, Tensor signals, float penalty=0., float tolerance=0., float ridge=0., "
      "int? max_atoms=None, bool nonnegative=False, Tensor? missing=None) -> (Tensor, Tensor, Tensor)");
  library.def(
      "threshold(Tensor dictionary, Tensor signals, float threshold=0., int? sparsity=None, bool nonnegative=False, "
      "Tensor? missing=None) -> (Tensor, Tensor, Tensor)");
  library.impl("omp", c10::DispatchKey::CompositeExplicitAutograd, &omp_op);
  library.impl("lasso", c10::DispatchKey::CompositeExplicitAutograd, &lasso_op);
  library.impl("threshold", c10::DispatchKey::CompositeExplicitAutograd, &threshold_op);
  // Their results are not differentiable.
  for (const char* name : {"omp", "lasso", "threshold"})
    library.impl(name, c10::DispatchKey::Autograd, torch::CppFunction::makeFallthrough());
}

}  // namespace ds2p
