#pragma once

#include <cstdint>
#include <functional>

#include <ATen/core/Tensor.h>

#include <ds2p/imaging/restore.h>

namespace ds2p::internal {

/// A part of an image, with a margin that belongs to its neighbours.
struct Tile {
  int64_t top;
  int64_t bottom;
  int64_t left;
  int64_t right;

  /// image [height, width, channels] -> a view [rows, columns, channels].
  [[nodiscard]] at::Tensor of(const at::Tensor& image) const;
};

/// Sets `result` [height, width, channels] part by part from `make(tile)` [rows, columns, channels], so that working
/// memory does not grow with the image.
void for_each_tile(const at::Tensor& result, const OnProgress& on_progress,
                   const std::function<at::Tensor(const Tile&)>& make);

}  // namespace ds2p::internal
