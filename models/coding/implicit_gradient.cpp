#include <ds2p/models/coding/implicit_gradient.h>

#include <tuple>

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include <ds2p/algorithms/coders.h>
#include <ds2p/algorithms/coding/arguments.h>
#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/core/error.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/kernels/cpu/coders/support_solve.h>
#include <ds2p/kernels/ops/tensor_views.h>
#include <ds2p/kernels/ops/tracing.h>

namespace ds2p::internal {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// V: the `gradient` of the codes' values, times the inverse of each support's matrix.
SparseCodes adjoints_of(const SparseCodes& codes, const at::Tensor& gradient, const at::Tensor& atoms,
                        const SupportEquations& equations) {
  SparseCodes adjoints = codes;
  adjoints.values = gradient.to(at::kCPU, at::kDouble).contiguous();
  const at::Tensor wide = atoms.to(at::kDouble);
  const at::Tensor solved = at::empty_like(adjoints.values);
  if (equations.diagonal) {
    solved.copy_(adjoints.values / (wide.square().sum(1) + equations.ridge).index_select(0, codes.indices));
  } else {
    cpu::solve_on_supports(matrix_view<const double>(wide), equations.ridge, sparse_view<double>(adjoints),
                           solved.data_ptr<double>());
  }
  adjoints.values = solved.to(codes.values.dtype());
  return adjoints;
}

// Vᵀ(Y − XD) − Xᵀ(VD). With diagonal equations, each atom sees only its own terms of XD and VD.
at::Tensor dictionary_gradient(const SparseCodes& codes, const SparseCodes& adjoints, const at::Tensor& signals,
                               const at::Tensor& signal_gradient, const at::Tensor& atoms, bool diagonal) {
  if (codes.rows() == 0) return at::zeros_like(atoms);
  if (!diagonal) {
    return reconstruct(adjoints.transposed(), residuals_of(atoms, signals, codes))
        .sub_(reconstruct(codes.transposed(), signal_gradient));
  }
  const at::Tensor own = atoms.new_zeros({codes.atoms}).index_add_(0, codes.indices, codes.values * adjoints.values);
  return reconstruct(adjoints.transposed(), signals).addcmul_(own.unsqueeze(1), atoms, -2);
}

// The gradients of the signals and, if it is wanted, of the dictionary. The codes come as their three tensors.
std::tuple<at::Tensor, at::Tensor> gradients(const at::Tensor& value_gradient, at::TensorList rows,
                                             const at::Tensor& signals, const at::Tensor& dictionary, double ridge,
                                             bool diagonal, bool of_dictionary) {
  const SerialScope serial;
  const at::Tensor atoms = dictionary.to(at::kCPU, rows[2].scalar_type()).contiguous();
  check_dictionary(atoms);
  const SparseCodes codes =
      checked_codes({rows[0].cpu(), rows[1].to(at::kCPU, at::kInt), rows[2].cpu(), atoms.size(0)}, atoms);
  require(value_gradient.sizes() == codes.values.sizes() && signals.sizes().equals({codes.rows(), atoms.size(1)}),
          "the codes, their gradient and the signals do not belong together");
  const SparseCodes adjoints = adjoints_of(codes, value_gradient, atoms, {ridge, diagonal});
  const at::Tensor for_signals = reconstruct(adjoints, atoms);
  const at::Tensor for_atoms =
      of_dictionary ? dictionary_gradient(codes, adjoints, signals.to(atoms.options()), for_signals, atoms, diagonal)
                    : atoms.new_empty({0});
  return {for_signals.to(signals.options()), for_atoms.to(dictionary.options())};
}

std::tuple<at::Tensor, at::Tensor> gradient_shapes(const at::Tensor& /*value_gradient*/, at::TensorList /*rows*/,
                                                   const at::Tensor& signals, const at::Tensor& dictionary,
                                                   double /*ridge*/, bool /*diagonal*/, bool of_dictionary) {
  return {signals.new_empty_symint(signals.sym_sizes()),
          of_dictionary ? dictionary.new_empty_symint(dictionary.sym_sizes()) : dictionary.new_empty({0})};
}

class ImplicitGradient : public torch::autograd::Function<ImplicitGradient> {
 public:
  static at::Tensor forward(AutogradContext* context, const at::Tensor& signals, const at::Tensor& dictionary,
                            const SparseCodes& codes, const SupportEquations& equations) {
    context->save_for_backward({signals, dictionary, codes.offsets, codes.indices, codes.values});
    context->saved_data["ridge"] = equations.ridge;
    context->saved_data["diagonal"] = equations.diagonal;
    context->saved_data["masked"] = equations.masked;
    return codes.values.to(signals.options(), /*non_blocking=*/false, /*copy=*/true);
  }

  static variable_list backward(AutogradContext* context, const variable_list& outputs) {
    require(!at::GradMode::is_enabled(), "the gradient through omp, lasso or threshold has no second derivative");
    require(!context->saved_data["masked"].toBool(),
            "codes of signals with missing entries have no gradient: detach them");
    const variable_list saved = context->get_saved_variables();
    const bool of_dictionary = context->needs_input_grad(1);
    const auto [for_signals, for_atoms] = dispatched<decltype(gradients)>("ds2p::codes_backward")(
        outputs[0], at::TensorList(saved).slice(2), saved[0], saved[1], context->saved_data["ridge"].toDouble(),
        context->saved_data["diagonal"].toBool(), of_dictionary);
    return {for_signals, of_dictionary ? for_atoms : at::Tensor(), {}, {}};
  }
};

}  // namespace

at::Tensor differentiable_values(const SparseCodes& codes, const at::Tensor& signals, const at::Tensor& dictionary,
                                 const SupportEquations& equations) {
  return ImplicitGradient::apply(signals, dictionary, codes, equations);
}

TORCH_LIBRARY_FRAGMENT(ds2p, library) {
  library.def(
      "codes_backward(Tensor value_gradient, Tensor[] codes, Tensor signals, Tensor dictionary, float ridge, "
      "bool diagonal, bool of_dictionary) -> (Tensor, Tensor)");
  library.impl("codes_backward", c10::DispatchKey::CompositeExplicitAutograd, &gradients);
  library.impl("codes_backward", c10::DispatchKey::Meta, &gradient_shapes);
}

}  // namespace ds2p::internal
