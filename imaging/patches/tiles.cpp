#include <ds2p/imaging/patches/tiles.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <ds2p/core/runtime/parallel.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kMaxSide = 1024;
constexpr int64_t kMargin = 24;

}  // namespace

at::Tensor Tile::of(const at::Tensor& image) const { return image.slice(0, top, bottom).slice(1, left, right); }

void for_each_tile(const at::Tensor& result, const OnProgress& on_progress,
                   const std::function<at::Tensor(const Tile&)>& make) {
  const int64_t height = result.size(0);
  const int64_t width = result.size(1);
  const int64_t down = ceil_div(height, kMaxSide);
  const int64_t across = ceil_div(width, kMaxSide);
  for (int64_t index = 0; index < down * across; ++index) {
    const int64_t row = index / across;
    const int64_t column = index % across;
    const Tile own{row * height / down, (row + 1) * height / down, column * width / across,
                   (column + 1) * width / across};
    const Tile wide{std::max<int64_t>(own.top - kMargin, 0), std::min(own.bottom + kMargin, height),
                    std::max<int64_t>(own.left - kMargin, 0), std::min(own.right + kMargin, width)};
    own.of(result).copy_(make(wide)
                             .narrow(0, own.top - wide.top, own.bottom - own.top)
                             .narrow(1, own.left - wide.left, own.right - own.left));
    if (on_progress) on_progress(static_cast<double>(index + 1) / static_cast<double>(down * across));
  }
}

}  // namespace ds2p::internal
