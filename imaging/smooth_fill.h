#pragma once

#include <ATen/core/Tensor.h>

namespace ds2p {

/// Sets the pixels of `image` [height, width, channels] where `missing` [height, width, 1] bool is true to a smooth
/// surface through the others, however large the holes. At least one pixel must be known.
void fill_smoothly(const at::Tensor& image, const at::Tensor& missing);

}  // namespace ds2p
