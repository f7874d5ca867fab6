#pragma once

#include <ds2p/kernels/taped_unroll.h>

namespace ds2p::gpu {

/// Whether the kernel takes these signals [n, features] through so many layers.
[[nodiscard]] bool can_unroll(const at::Tensor& signals, size_t depth);

/// Whether it is likely to beat plain ATen. Each sample reads the dictionaries for itself, so with many samples and
/// large, dense dictionaries, matrix products over the whole batch are quicker.
[[nodiscard]] bool unroll_pays(const at::Tensor& signals, at::TensorList dictionaries);

[[nodiscard]] c10::intrusive_ptr<TapedUnroll> make_unroll(const UnrollTensors& inputs, const Recurrence& recurrence);

}  // namespace ds2p::gpu
