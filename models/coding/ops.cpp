// The coders as LibTorch ops, for TorchScript and Python. Each returns the offsets, indices and values of its codes,
// as torch.sparse_csr_tensor takes them.
#include <optional>
#include <tuple>

#include <ATen/ATen.h>
#include <torch/library.h>

#include <ds2p/algorithms/coders.h>
#include <ds2p/algorithms/coding/model_coder.h>
#include <ds2p/core/model.h>
#include <ds2p/core/text/options_json.h>
#include <ds2p/kernels/ops/tracing.h>
#include <ds2p/models/coding/implicit_gradient.h>

namespace ds2p::internal {
namespace {

using Rows = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

using Mask = std::optional<at::Tensor>;

SparseCodes run(const at::Tensor& dictionary, const at::Tensor& signals, const EncoderOptions& options,
                const Mask& missing) {
  const std::optional<CoderOptions> direct = direct_coder(options);
  if (!direct) refuse("options.coder must be omp, lasso or threshold");
  return encode_once(dictionary, signals, *direct, missing.value_or(at::Tensor()));
}

at::Tensor dense_codes(const at::Tensor& dictionary, const at::Tensor& signals, std::string_view options,
                       const Mask& missing) {
  return run(dictionary, signals, parse_options<EncoderOptions>(parse_json(options, "options"), "options"), missing)
      .to_dense();
}

at::Tensor dense_shape(const at::Tensor& dictionary, const at::Tensor& signals, std::string_view /*options*/,
                       const Mask& /*missing*/) {
  require(dictionary.dim() == 2 && signals.dim() == 2, "the dictionary and the signals must be matrices");
  return signals.new_empty_symint({signals.sym_size(0), dictionary.sym_size(0)});
}

// The count of entries depends on the data. A tracer allows for that in `nonzero`, but not in an op written in C++.
SparseCodes traceable(const at::Tensor& dictionary, const at::Tensor& signals, const EncoderOptions& options,
                      const Mask& missing) {
  const std::string text = compact(as_json(options));
  const at::Tensor dense =
      dispatched<decltype(dense_codes)>("ds2p::dense_codes")(dictionary, signals, std::string_view(text), missing);
  const std::vector<at::Tensor> places = dense.nonzero().unbind(1);
  return {at::constant_pad_nd(dense.ne(0).sum(1).cumsum(0), {1, 0}), places[1].contiguous(),
          dense.index({places[0], places[1]})};
}

Rows encode(const at::Tensor& dictionary, const at::Tensor& signals, const EncoderOptions& options,
            const Mask& missing) {
  const SparseCodes codes =
      (is_traced(signals) || is_traced(dictionary) ? traceable : run)(dictionary, signals, options, missing);
  const auto equations = SupportEquations::of(options, missing.has_value());
  const bool wanted = at::GradMode::is_enabled() && (signals.requires_grad() || dictionary.requires_grad());
  return {codes.offsets, codes.indices.to(at::kLong),
          wanted ? differentiable_values(codes, signals, dictionary, equations) : codes.values};
}

Rows omp_op(const at::Tensor& dictionary, const at::Tensor& signals, int64_t sparsity, double tolerance,
            bool nonnegative, const Mask& missing, double min_gain) {
  return encode(dictionary, signals, {.coder = Coder::kOmp, .omp = {sparsity, tolerance, nonnegative, min_gain}},
                missing);
}

Rows lasso_op(const at::Tensor& dictionary, const at::Tensor& signals, double penalty, double tolerance, double ridge,
              std::optional<int64_t> max_atoms, bool nonnegative, const Mask& missing) {
  return encode(dictionary, signals,
                {.coder = Coder::kLasso, .lasso = {penalty, tolerance, ridge, max_atoms, nonnegative}}, missing);
}

Rows threshold_op(const at::Tensor& dictionary, const at::Tensor& signals, double level,
                  std::optional<int64_t> sparsity, bool nonnegative, const Mask& missing) {
  return encode(dictionary, signals, {.coder = Coder::kThreshold, .threshold = {level, sparsity, nonnegative}},
                missing);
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
  library.impl("omp", c10::DispatchKey::CompositeImplicitAutograd, &omp_op);
  library.impl("lasso", c10::DispatchKey::CompositeImplicitAutograd, &lasso_op);
  library.impl("threshold", c10::DispatchKey::CompositeImplicitAutograd, &threshold_op);

  library.def("dense_codes(Tensor dictionary, Tensor signals, str options, Tensor? missing) -> Tensor");
  library.impl("dense_codes", c10::DispatchKey::CompositeExplicitAutograd, &dense_codes);
  library.impl("dense_codes", c10::DispatchKey::Meta, &dense_shape);
  library.impl("dense_codes", c10::DispatchKey::Autograd, torch::CppFunction::makeFallthrough());
}

}  // namespace ds2p::internal
