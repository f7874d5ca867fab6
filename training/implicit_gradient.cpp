#include <ds2p/training/implicit_gradient.h>

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include <ds2p/algorithms/coders.h>
#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/core/error.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/kernels/cpu/coders/support_solve.h>
#include <ds2p/kernels/tensor_views.h>

namespace ds2p {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// V: the codes' gradient on their supports, times the inverse of each support's matrix.
SparseCodes adjoints_of(const SparseCodes& codes, const at::Tensor& gradient, const at::Tensor& atoms,
                        const SupportEquations& equations) {
  const at::Tensor places = codes.entry_rows() * codes.atoms + codes.indices;
  SparseCodes adjoints = codes;
  adjoints.values = gradient.flatten().index_select(0, places.to(gradient.device())).to(at::kCPU, at::kDouble);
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

struct SavedCodes : torch::CustomClassHolder {
  SparseCodes codes;
  SupportEquations equations;
};

class ImplicitGradient : public torch::autograd::Function<ImplicitGradient> {
 public:
  static at::Tensor forward(AutogradContext* context, const at::Tensor& signals, const at::Tensor& dictionary,
                            const c10::intrusive_ptr<SavedCodes>& saved) {
    context->save_for_backward({signals, dictionary});
    context->saved_data["codes"] = c10::IValue::make_capsule(saved);
    return saved->codes.to_dense().to(signals.options());
  }

  static variable_list backward(AutogradContext* context, const variable_list& outputs) {
    require(!at::GradMode::is_enabled(), "the gradient through omp, lasso or threshold has no second derivative");
    const SerialScope serial;
    const variable_list inputs = context->get_saved_variables();
    const auto saved = c10::static_intrusive_pointer_cast<SavedCodes>(context->saved_data["codes"].toCapsule());
    const SparseCodes& codes = saved->codes;
    const at::Tensor atoms = inputs[1].to(codes.values.options()).contiguous();
    const SparseCodes adjoints = adjoints_of(codes, outputs[0], atoms, saved->equations);
    const at::Tensor for_signals = reconstruct(adjoints, atoms);
    variable_list gradients{for_signals.to(inputs[0].options()), {}, {}};
    if (context->needs_input_grad(1)) {
      gradients[1] = dictionary_gradient(codes, adjoints, inputs[0].to(atoms.options()), for_signals, atoms,
                                         saved->equations.diagonal)
                         .to(inputs[1].options());
    }
    return gradients;
  }
};

}  // namespace

at::Tensor with_implicit_gradient(const SparseCodes& codes, const at::Tensor& signals, const at::Tensor& dictionary,
                                  const SupportEquations& equations) {
  const auto saved = c10::make_intrusive<SavedCodes>();
  saved->codes = codes;
  saved->equations = equations;
  return ImplicitGradient::apply(signals, dictionary, saved);
}

}  // namespace ds2p
