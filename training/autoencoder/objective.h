/// What the autoencoder is trained to do.
#pragma once

#include <functional>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// The loss is half the mean squared residual between what the autoencoder makes of `input`, and `target`.
struct Batch {
  at::Tensor input;         ///< [n, features]
  at::Tensor target;        ///< [n, features]
  at::Tensor missing = {};  ///< [n, features] bool, if some of the target's entries do not count.

  /// output [n, features] -> [n, features]
  [[nodiscard]] at::Tensor residuals(const at::Tensor& output) const {
    return missing.defined() ? (target - output).masked_fill(missing, 0) : target - output;
  }
};

/// From samples [n, features], on the device that trains.
using Objective = std::function<Batch(const at::Tensor& samples)>;

[[nodiscard]] inline Batch reconstruction(const at::Tensor& samples) { return {samples, samples}; }

}  // namespace ds2p::internal
