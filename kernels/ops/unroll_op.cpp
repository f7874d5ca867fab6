// Registers the encoder as torch.ops.ds2p.unroll. Its options are those of UnrollOptions, as JSON.
#include <algorithm>

#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include <ds2p/core/text/options_json.h>
#include <ds2p/kernels/ops/tracing.h>
#include <ds2p/kernels/unroll.h>

namespace ds2p::internal {
namespace {

using Tensors = std::vector<at::Tensor>;
using Lambda = std::optional<at::Tensor>;

Tensors run(const at::Tensor& signals, at::TensorList dictionaries, std::string_view options, const Lambda& lambda) {
  return unroll(signals, dictionaries, parse_options<UnrollOptions>(parse_json(options, "options"), "options"),
                lambda.value_or(at::Tensor()));
}

Tensors shapes(const at::Tensor& signals, at::TensorList dictionaries, std::string_view /*options*/,
               const Lambda& /*lambda*/) {
  require(signals.dim() > 0, "signals must have their features along a last axis");
  c10::SymDimVector shape(signals.sym_sizes());
  Tensors codes;
  for (const at::Tensor& dictionary : dictionaries) {
    shape.back() = dictionary.sym_size(0);
    codes.push_back(signals.new_empty_symint(shape));
  }
  return codes;
}

// Below, `inputs` are the signals, the dictionaries, and any λ. There are as many dictionaries as codes.
template <typename Kernel>
Tensors call(const Kernel& kernel, at::TensorList inputs, size_t depth, std::string_view options) {
  return kernel(inputs.front(), inputs.slice(1, depth), options,
                inputs.size() > depth + 1 ? Lambda(inputs.back()) : std::nullopt);
}

// A graph cannot hold the tape, so the forward pass is run again.
Tensors gradients(at::TensorList inputs, at::TensorList code_gradients, std::string_view options) {
  const c10::InferenceMode no_inference(false);
  const c10::impl::ForceDispatchKeyGuard with_autograd(c10::default_included_set, c10::default_excluded_set);
  Tensors leaves;
  for (const at::Tensor& input : inputs) leaves.push_back(input.detach().clone().requires_grad_());
  const Tensors codes = call(run, leaves, code_gradients.size(), options);
  Tensors found(leaves.size());
  if (codes.front().requires_grad())
    found = torch::autograd::grad(codes, leaves, code_gradients.vec(), false, false, /*allow_unused=*/true);
  for (size_t i = 0; i < found.size(); ++i)
    found[i] = found[i].defined() ? found[i].contiguous() : inputs[i].new_zeros(inputs[i].sizes());
  return found;
}

Tensors gradient_shapes(at::TensorList inputs, at::TensorList /*code_gradients*/, std::string_view /*options*/) {
  Tensors found;
  for (const at::Tensor& input : inputs) found.push_back(input.new_empty_symint(input.sym_sizes()));
  return found;
}

// One op forward and one backward, which is what a tracer must see.
class TracedUnroll : public torch::autograd::Function<TracedUnroll> {
 public:
  static Tensors forward(torch::autograd::AutogradContext* context, at::TensorList inputs, size_t depth,
                         const std::string& options) {
    context->save_for_backward(inputs.vec());
    context->saved_data["options"] = options;
    return call(dispatched<decltype(run)>("ds2p::unroll"), inputs, depth, options);
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& code_gradients) {
    require(!at::GradMode::is_enabled(), "a traced unroll has no second derivative");
    const Tensors inputs = context->get_saved_variables();
    Tensors found = dispatched<decltype(gradients)>("ds2p::unroll_backward")(
        at::TensorList(inputs), at::TensorList(code_gradients), context->saved_data["options"].toStringView());
    found.resize(found.size() + 2);  // The two constants have none.
    return found;
  }
};

Tensors differentiable(const at::Tensor& signals, at::TensorList dictionaries, std::string_view options,
                       const Lambda& lambda) {
  Tensors inputs{signals};
  inputs.insert(inputs.end(), dictionaries.begin(), dictionaries.end());
  if (lambda && lambda->defined()) inputs.push_back(*lambda);
  if (std::ranges::none_of(inputs, is_traced)) return run(signals, dictionaries, options, lambda);
  return TracedUnroll::apply(at::TensorList(inputs), dictionaries.size(), std::string(options));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ds2p, library) {
  library.def(R"(unroll(Tensor signals, Tensor[] dictionaries, str options="{}", Tensor? lambdas=None) -> Tensor[])");
  library.impl("unroll", c10::DispatchKey::CompositeExplicitAutograd, &run);
  library.impl("unroll", c10::DispatchKey::Meta, &shapes);
  library.impl("unroll", c10::DispatchKey::Autograd, &differentiable);
  library.def("unroll_backward(Tensor[] inputs, Tensor[] code_gradients, str options) -> Tensor[]");
  library.impl("unroll_backward", c10::DispatchKey::CompositeExplicitAutograd, &gradients);
  library.impl("unroll_backward", c10::DispatchKey::Meta, &gradient_shapes);
}

}  // namespace ds2p::internal
