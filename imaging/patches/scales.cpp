#include <ds2p/imaging/patches/scales.h>

#include <ATen/ATen.h>

#include <ds2p/data/rows/working_type.h>

namespace ds2p::internal {
namespace {

constexpr int kSweeps = 8;

// plane and missing are [1, height, width]. Holes start from the same fill at half the size, and then relax toward
// the mean of their four neighbours.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the side.
at::Tensor filled(const at::Tensor& plane, const at::Tensor& missing) {
  if (!missing.any().item<bool>()) return plane;
  const at::Tensor shares = halved(missing.logical_not().to(plane.dtype()));
  const at::Tensor coarse = filled(halved(plane.masked_fill(missing, 0)) / shares, shares == 0);
  at::Tensor result = doubled(coarse, plane);
  at::where_out(result, missing, result, plane);
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    const at::Tensor padded = at::replication_pad2d(result, {1, 1, 1, 1});
    const auto shifted = [&](int64_t down, int64_t right) {
      return padded.narrow(1, down, plane.size(1)).narrow(2, right, plane.size(2));
    };
    result.add_(shifted(0, 1)).add_(shifted(2, 1)).add_(shifted(1, 0)).add_(shifted(1, 2)).div_(5);
    at::where_out(result, missing, result, plane);
  }
  return result;
}

}  // namespace

at::Tensor halved(const at::Tensor& planes) { return at::avg_pool2d(planes, 2, 2, 0, /*ceil_mode=*/true); }

at::Tensor doubled(const at::Tensor& coarse, const at::Tensor& original) {
  return at::upsample_bilinear2d(coarse.unsqueeze(0), {2 * coarse.size(1), 2 * coarse.size(2)},
                                 /*align_corners=*/false)[0]
      .slice(1, 0, original.size(1))
      .slice(2, 0, original.size(2));
}

at::Tensor smoothly_filled(const at::Tensor& image, const at::Tensor& missing) {
  at::Tensor result = at::empty(image.sizes(), working_type(image.scalar_type())).copy_(image).masked_fill_(missing, 0);
  const auto as_plane = [](const at::Tensor& channel) { return channel.unsqueeze(0).contiguous(); };
  for (const at::Tensor& channel : result.unbind(2))
    channel.copy_(filled(as_plane(channel), as_plane(missing.squeeze(2)))[0]);
  return result;
}

}  // namespace ds2p::internal
