/// How near atoms [atoms, features] are to one another. Their Gram matrix is never held whole.
#pragma once

#include <cstdint>
#include <tuple>

#include <ATen/core/Tensor.h>

namespace ds2p {

/// Each atom's `count` largest |inner products| with the others, and which those are: [atoms, count] each.
/// With `keep_sign`, the largest inner products as they are.
[[nodiscard]] std::tuple<at::Tensor, at::Tensor> largest_overlaps(const at::Tensor& atoms, int64_t count,
                                                                  bool keep_sign = false);

}  // namespace ds2p
