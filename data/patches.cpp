#include <ds2p/data/patches.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/core/parallel.h>

namespace ds2p {
namespace {

// A view [rows, columns, size, size, channels] of the patches that start every `stride` pixels.
at::Tensor windows(const at::Tensor& image, int64_t size, int64_t stride) {
  return image.unfold(0, size, stride).unfold(1, size, stride).permute({0, 1, 3, 4, 2});
}

}  // namespace

at::Tensor sample_patches(const at::Tensor& image, int64_t size, int64_t count, Random random) {
  require(std::min(image.size(0), image.size(1)) >= size, "an image of {} × {} pixels is smaller than a patch of {}",
          image.size(1), image.size(0), size);
  const at::Tensor all = windows(image, size, 1);
  const int64_t available = all.size(0) * all.size(1);
  const at::Tensor places = at::tensor(random.choose(std::min(count, available), available));
  return all.index({places.floor_divide(all.size(1)), places % all.size(1)}).flatten(1);
}

at::Tensor tile_image(const at::Tensor& image, int64_t size) {
  const auto extended = [&](int64_t length) { return at::arange(ceil_div(length, size) * size).clamp_max(length - 1); };
  const at::Tensor whole = image.index_select(0, extended(image.size(0))).index_select(1, extended(image.size(1)));
  return windows(whole, size, size).flatten(2).flatten(0, 1);
}

at::Tensor untile_image(const at::Tensor& patches, int64_t size, int64_t height, int64_t width) {
  const int64_t rows = ceil_div(height, size);
  const int64_t columns = ceil_div(width, size);
  require(patches.size(0) == rows * columns, "an image of {} × {} pixels takes {} patches, not {}", width, height,
          rows * columns, patches.size(0));
  const at::Tensor whole =
      patches.reshape({rows, columns, size, size, -1}).transpose(1, 2).reshape({rows * size, columns * size, -1});
  return whole.slice(0, 0, height).slice(1, 0, width).contiguous();
}

}  // namespace ds2p
