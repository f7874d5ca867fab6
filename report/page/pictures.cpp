#include <ds2p/report/page/pictures.h>

#include <cmath>

#include <ATen/ATen.h>
#include <fmt/ranges.h>
#include <png.h>

#include <ds2p/core/runtime/parallel.h>
#include <ds2p/data/patches.h>

namespace ds2p::internal {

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

std::string image_url(const at::Tensor& shades) {
  const at::Tensor pixels = (shades * 255).round().clamp(0, 255).to(at::kByte).contiguous();
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.height = pixels.size(0);
  image.width = pixels.size(1);
  image.format = pixels.size(2) == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;
  std::vector<uint8_t> bytes(PNG_IMAGE_PNG_SIZE_MAX(image));
  png_alloc_size_t size = bytes.size();
  TORCH_CHECK(png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.const_data_ptr(), 0, nullptr),
              image.message);
  bytes.resize(size);
  return fmt::format("data:image/png,%{:02X}", fmt::join(bytes, "%"));
}

}  // namespace ds2p::internal
