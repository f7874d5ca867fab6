#include <memory>
#include <variant>

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/graph_task.h>

#include <ds2p/core/error.h>
#include <ds2p/core/linalg/blocked_product.h>
#include <ds2p/kernels/cpu/unroll/unroll.h>
#include <ds2p/kernels/ops/back_ends.h>
#include <ds2p/kernels/ops/tensor_views.h>

namespace ds2p::internal {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// The inputs of the autograd node, in order.
enum Input : uint8_t { kSignals, kThresholds, kSteps, kMomenta, kFirstDictionary };

template <typename T>
cpu::MatrixView<T> view_or_null(const at::Tensor& matrix) {
  return matrix.defined() ? matrix_view<T>(matrix) : cpu::MatrixView<T>{};
}

template <typename T>
std::vector<cpu::MatrixView<T>> matrix_views(at::TensorList matrices) {
  std::vector<cpu::MatrixView<T>> views;
  for (const at::Tensor& matrix : matrices) views.push_back(view_or_null<T>(matrix));
  return views;
}

template <typename T>
cpu::UnrollNumbers<T> numbers_among(at::TensorList inputs) {
  return {view_or_null<T>(inputs[kSteps]), view_or_null<T>(inputs[kThresholds]), view_or_null<T>(inputs[kMomenta])};
}

// Carries the kernel, and so its tape, from the forward pass to the backward one.
struct SavedUnroll : torch::CustomClassHolder {
  std::variant<std::unique_ptr<cpu::Unroll<float>>, std::unique_ptr<cpu::Unroll<double>>> kernel;
  variable_list storage;  // Keeps alive what the kernel points into, whatever hooks do to the saved tensors.
};

class FusedUnroll : public torch::autograd::Function<FusedUnroll> {
 public:
  static variable_list forward(AutogradContext* context, at::TensorList inputs, const Recurrence& recurrence,
                               bool gram_form, bool record) {
    const at::TensorList dictionaries = inputs.slice(kFirstDictionary);
    variable_list codes;
    for (const at::Tensor& dictionary : dictionaries)
      codes.push_back(inputs[kSignals].new_empty({inputs[kSignals].size(0), dictionary.size(0)}));
    auto saved = c10::make_intrusive<SavedUnroll>();
    AT_DISPATCH_FLOATING_TYPES(inputs[kSignals].scalar_type(), "fused_unroll", [&] {
      auto kernel = cpu::make_unroll(cpu::UnrollProblem<scalar_t>{
          matrix_view<const scalar_t>(inputs[kSignals]), matrix_views<const scalar_t>(dictionaries),
          numbers_among<const scalar_t>(inputs), recurrence, gram_form});
      kernel->forward(matrix_views<scalar_t>(codes), record);
      saved->kernel = std::move(kernel);
    });
    if (record) {
      for (const at::Tensor& input : inputs.slice(0, kFirstDictionary)) saved->storage.push_back(input.detach());
      context->save_for_backward(inputs.vec());
      context->saved_data["unroll"] = c10::IValue::make_capsule(saved);
      context->set_materialize_grads(false);
    }
    return codes;
  }

  static variable_list backward(AutogradContext* context, variable_list code_gradients) {
    require(!at::GradMode::is_enabled(), "the fused unroll has no second derivative: use the reference backend");
    const variable_list inputs = context->get_saved_variables();
    variable_list gradients(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (i <= kThresholds || context->needs_input_grad(i)) gradients[i] = at::zeros_like(inputs[i]);
    }
    for (at::Tensor& gradient : code_gradients) {
      if (gradient.defined()) gradient = gradient.contiguous();
    }
    const auto saved = c10::static_intrusive_pointer_cast<SavedUnroll>(context->saved_data["unroll"].toCapsule());
    const auto reverse = [&]<typename T>(const std::unique_ptr<cpu::Unroll<T>>& kernel) {
      kernel->backward(
          matrix_views<const T>(code_gradients),
          {matrix_view<T>(gradients[kSignals]), matrix_views<T>(at::TensorList(gradients).slice(kFirstDictionary)),
           numbers_among<T>(gradients)});
    };
    std::visit(reverse, saved->kernel);
    // Autograd frees only saved tensors, so a loss that is kept would hold the tape.
    if (!torch::autograd::get_current_graph_task_keep_graph()) context->saved_data.clear();
    gradients.resize(inputs.size() + 3);  // The three constants have none.
    return gradients;
  }
};

// With D Dᵀ at hand, the outer layer costs atoms × active atoms an iteration, not atoms × features. That pays while
// the matrix is small enough for the cache, not much wider than D, and used often enough to repay making it.
bool prefers_gram_form(const at::Tensor& outer, int64_t samples, int64_t iterations) {
  constexpr int64_t kMostAtoms = 1024;
  const int64_t atoms = outer.size(0);
  return atoms <= kMostAtoms && atoms <= 3 * outer.size(1) && iterations > 2 && samples * iterations >= atoms;
}

}  // namespace

bool has_fused_unroll(const at::Tensor& signals) {
  return signals.is_cpu() && (signals.scalar_type() == at::kFloat || signals.scalar_type() == at::kDouble);
}

std::vector<at::Tensor> fused_unroll(const at::Tensor& signals, at::TensorList dictionaries, const Unroll& numbers) {
  const Recurrence recurrence = recurrence_of(numbers);
  const at::AutoGradMode mode(at::GradMode::is_enabled() && recurrence.first_differentiated < recurrence.iterations);
  variable_list inputs{signals};
  for (const at::Tensor& table : {numbers.thresholds, numbers.steps, numbers.momenta.unsqueeze(1)})
    inputs.push_back(table.to(signals.options()));
  inputs.insert(inputs.end(), dictionaries.begin(), dictionaries.end());
  const at::Tensor& outer = dictionaries.back();
  const bool gram_form = prefers_gram_form(outer, signals.size(0), recurrence.iterations);
  if (gram_form) {
    inputs.front() = blocked_product(signals, outer.t());
    inputs.back() = blocked_product(outer, outer.t());
  }
  bool record = false;
  for (at::Tensor& input : inputs) {
    input = input.contiguous();
    record = record || (input.requires_grad() && at::GradMode::is_enabled());
  }
  return FusedUnroll::apply(at::TensorList(inputs), recurrence, gram_form, record);
}

}  // namespace ds2p::internal
