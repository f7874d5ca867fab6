#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// The `rank`-th smallest of `values` [n], from 1. at::kthvalue also tracks positions, and takes several times as long.
[[nodiscard]] double kth_smallest(const at::Tensor& values, int64_t rank);

}  // namespace ds2p::internal
