#pragma once

#include <cstdint>
#include <functional>

#include <ATen/core/Tensor.h>

namespace ds2p {

/// Hears what share of the work is done, from 0 to 1.
using OnProgress = std::function<void(double)>;

/// A part of an image, with a margin that belongs to its neighbours.
struct Tile {
  int64_t top;
  int64_t bottom;
  int64_t left;
  int64_t right;

  /// image [height, width, channels] -> a view [channels, rows, columns].
  [[nodiscard]] at::Tensor of(const at::Tensor& image) const;
};

/// Sets `result` [height, width, channels] part by part from `make(tile)` [channels, rows, columns], so that working
/// memory does not grow with the image.
void for_each_tile(const at::Tensor& result, const OnProgress& on_progress,
                   const std::function<at::Tensor(const Tile&)>& make);

}  // namespace ds2p
