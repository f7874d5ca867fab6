/// What an op needs in order to work under PyTorch's tracers, which see shapes but no data.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

namespace ds2p::internal {

/// Whether a tracer, or any mode in Python, is watching what is done with `signals`.
[[nodiscard]] inline bool is_traced(const at::Tensor& signals) {
  const c10::DispatchKeySet keys = signals.key_set() | c10::impl::tls_local_dispatch_key_set().included_;
  return signals.is_meta() || keys.has(c10::DispatchKey::Python) || keys.has(c10::DispatchKey::Functionalize) ||
         keys.has(c10::DispatchKey::PreDispatch);
}

/// The op called `name` as a function, which a tracer sees and autograd does not.
template <typename Signature>
[[nodiscard]] auto dispatched(const char* name) {
  return [op = c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<Signature>()](const auto&... arguments) {
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    return op.call(arguments...);
  };
}

}  // namespace ds2p::internal
