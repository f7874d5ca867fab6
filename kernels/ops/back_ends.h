/// The two ways to run an `Unroll`, on signals [n, features]. Neither checks its arguments.
#pragma once

#include <algorithm>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ds2p/kernels/cpu/unroll/recurrence.h>
#include <ds2p/kernels/unroll.h>

namespace ds2p::internal {

[[nodiscard]] inline Recurrence recurrence_of(const Unroll& numbers) {
  const int64_t iterations = numbers.momenta.size(0);
  return {iterations, numbers.nonnegative_layers, numbers.tolerance, numbers.settled,
          std::max<int64_t>(iterations - numbers.gradient_steps.value_or(iterations), 0)};
}

/// Plain ATen under autograd, for any device and floating type.
[[nodiscard]] std::vector<at::Tensor> reference_unroll(const at::Tensor& signals, at::TensorList dictionaries,
                                                       const Unroll& numbers);

/// One autograd node whose work follows the codes' sparsity. It has first derivatives only.
[[nodiscard]] std::vector<at::Tensor> fused_unroll(const at::Tensor& signals, at::TensorList dictionaries,
                                                   const Unroll& numbers);

/// Whether `fused_unroll` has a kernel for this tensor's device and type.
[[nodiscard]] bool has_fused_unroll(const at::Tensor& signals);

}  // namespace ds2p::internal
