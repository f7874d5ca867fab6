/// How near atoms [atoms, features] are to one another. Their Gram matrix is never held whole.
#pragma once

#include <cstdint>
#include <tuple>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// Each atom's `count` largest |inner products| with the others, and which those are: [atoms, count] each.
/// With `keep_sign`, the largest inner products as they are. `stand_ins` [atoms, features], if given, meet the others
/// in place of each atom.
[[nodiscard]] std::tuple<at::Tensor, at::Tensor> largest_overlaps(const at::Tensor& atoms, int64_t count,
                                                                  bool keep_sign = false,
                                                                  const at::Tensor& stand_ins = {});

/// Each atom's largest |inner product| with one before it, or 0: [atoms].
[[nodiscard]] at::Tensor overlaps_with_earlier(const at::Tensor& atoms, bool keep_sign);

}  // namespace ds2p::internal
