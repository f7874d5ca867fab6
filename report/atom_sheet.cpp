#include <ds2p/report/atom_sheet.h>

#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/core/runtime/parallel.h>
#include <ds2p/data/patches.h>

namespace ds2p {

at::Tensor atom_sheet(const at::Tensor& atoms, int64_t size) {
  const int64_t count = atoms.size(0);
  const auto columns = static_cast<int64_t>(std::ceil(std::sqrt(count)));
  const int64_t rows = ceil_div(count, columns);
  const at::Tensor shades = (atoms / atoms.abs().amax(1, true)).nan_to_num() / 2 + 0.5;
  // A white line to the right of and below each atom, and white for the places left over.
  const at::Tensor tiles =
      at::constant_pad_nd(shades.view({count, size, size, -1}), {0, 0, 0, 1, 0, 1, 0, rows * columns - count}, 1);
  return untile_image(tiles.flatten(1), size + 1, rows * (size + 1), columns * (size + 1));
}

}  // namespace ds2p
