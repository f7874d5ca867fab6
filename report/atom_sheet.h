#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

namespace ds2p {

/// atoms [count, size·size·channels] -> an image of them in a grid. Each is scaled to fill the range, with zero as
/// grey.
[[nodiscard]] at::Tensor atom_sheet(const at::Tensor& atoms, int64_t size);

}  // namespace ds2p
