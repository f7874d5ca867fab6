/// Modules take tensors with any leading axes, and compute on rows.
#pragma once

#include <string_view>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// batch […, width] -> rows [n, width]. Refuses, under `name`, a batch of another width, or whose type or device is
/// not that of `dictionary`.
[[nodiscard]] at::Tensor as_rows(const at::Tensor& batch, std::string_view name, int64_t width,
                                 const at::Tensor& dictionary);

/// rows [n, m] -> […, m], with the leading axes of `batch`.
[[nodiscard]] at::Tensor with_axes_of(const at::Tensor& batch, const at::Tensor& rows);

/// Whether forward-mode differentiation is following any of them.
[[nodiscard]] bool has_tangent(const at::Tensor& signals, at::TensorList others);

}  // namespace ds2p::internal
