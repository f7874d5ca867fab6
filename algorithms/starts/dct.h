#pragma once

#include <cstdint>
#include <vector>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// Separable cosines on a grid with the given `sides`, whose last axis is the fastest: [atoms, ∏ sides] float64, with
/// unit rows, the lowest frequencies first. As many atoms as points give the orthonormal DCT-II; more oversample the
/// frequencies. All but the first have no mean.
[[nodiscard]] at::Tensor overcomplete_dct(int64_t atoms, const std::vector<int64_t>& sides);

}  // namespace ds2p::internal
