#include <ds2p/data/patches.h>

#include <algorithm>
#include <span>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/core/runtime/parallel.h>

namespace ds2p {

using namespace internal;

bool is_grey(const at::Tensor& image) { return image.equal(image.slice(2, 0, 1).expand_as(image)); }

at::Tensor cut_patches(const at::Tensor& image, int64_t size, const at::Tensor& corners) {
  const int64_t pixel = image.size(2) * image.element_size();
  const int64_t line = image.size(1) * pixel;
  const at::Tensor patches = at::empty({corners.size(0), size * size * image.size(2)}, image.dtype());
  const auto* pixels = static_cast<const char*>(image.const_data_ptr());
  auto* target = static_cast<char*>(patches.data_ptr());
  const auto places = corners.accessor<int64_t, 1>();
  for (int64_t i = 0; i < places.size(0); ++i) {
    for (int64_t row = 0; row < size; ++row)
      target = std::copy_n(pixels + places[i] * pixel + row * line, size * pixel, target);
  }
  return patches;
}

// The places are cut into `count` runs, and patch i comes from run i. So none repeats, and no list of them is kept.
Source sample_patches(const at::Tensor& image, int64_t size, int64_t count, Random random) {
  require(std::min(image.size(0), image.size(1)) >= size, "an image of {} × {} pixels is smaller than a patch of {}",
          image.size(1), image.size(0), size);
  const int64_t across = image.size(1) - size + 1;
  const int64_t available = across * (image.size(0) - size + 1);
  count = std::min(count, available);
  const int64_t seed = random.below(int64_t{1} << 62);
  return {count, size * size * image.size(2), [=, pixels = image.contiguous()](const at::Tensor& picked) {
            const at::Tensor corners = picked.clone(at::MemoryFormat::Contiguous);
            for (int64_t& index : std::span(corners.data_ptr<int64_t>(), corners.size(0))) {
              const int64_t first = index * available / count;
              const int64_t place = first + Random(seed, "", index).below((index + 1) * available / count - first);
              index = place + place / across * (size - 1);
            }
            return cut_patches(pixels, size, corners);
          }};
}

at::Tensor tile_image(const at::Tensor& image, int64_t size) {
  const auto extended = [&](int64_t length) { return at::arange(ceil_div(length, size) * size).clamp_max(length - 1); };
  const at::Tensor whole = image.index_select(0, extended(image.size(0))).index_select(1, extended(image.size(1)));
  return whole.unfold(0, size, size).unfold(1, size, size).permute({0, 1, 3, 4, 2}).flatten(2).flatten(0, 1);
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
