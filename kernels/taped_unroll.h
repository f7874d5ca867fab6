/// What each device's kernel offers to the autograd node of `fused_unroll`.
#pragma once

#include <vector>

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <ds2p/core/recurrence.h>

namespace ds2p {

/// The inputs of an unroll, which are contiguous, or their gradients.
struct UnrollTensors {
  at::Tensor signals;
  at::Tensor thresholds;
  std::vector<at::Tensor> dictionaries;
};

/// One run of the recurrence. It carries its tape from the forward pass to the backward one.
class TapedUnroll : public torch::CustomClassHolder {
 public:
  /// Writes each layer's codes [n, atoms]. With `record`, keeps the tape.
  virtual void forward(at::TensorList codes, bool record) = 0;
  /// `code_gradients` are contiguous, or undefined where the codes were not used. `gradients` start as zeros, and are
  /// undefined where they are not wanted.
  virtual void backward(at::TensorList code_gradients, const UnrollTensors& gradients) const = 0;
};

}  // namespace ds2p
