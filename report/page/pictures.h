#pragma once

#include <cstdint>
#include <string>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// atoms [count, size·size·channels] -> an image of them in a grid. Each is scaled to fill the range, with zero as
/// grey.
[[nodiscard]] at::Tensor atom_sheet(const at::Tensor& atoms, int64_t size);

/// shades [height, width, 1 or 3] from 0 to 1 -> a PNG in a data: URL.
[[nodiscard]] std::string image_url(const at::Tensor& shades);

}  // namespace ds2p::internal
