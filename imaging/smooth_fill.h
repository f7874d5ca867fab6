#pragma once

#include <ATen/core/Tensor.h>

namespace ds2p {

/// `image` [height, width, channels] in floats, with the pixels where `missing` [height, width, 1] bool is true on a
/// smooth surface through the others, however large the holes. At least one pixel must be known.
[[nodiscard]] at::Tensor smoothly_filled(const at::Tensor& image, const at::Tensor& missing);

}  // namespace ds2p
