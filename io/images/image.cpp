#include <ds2p/io/images/image.h>

#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>

namespace ds2p::internal {

at::Tensor Image::shades() const {
  return pixels.to(at::kFloat, /*non_blocking=*/false, /*copy=*/true, at::MemoryFormat::Contiguous)
      .div_(white_of(pixels.scalar_type()));
}

std::vector<Plane> Image::planes(bool colour) const {
  const int64_t channels = pixels.size(2);
  const bool coloured = bands ? colour && channels == 3 : channels >= 3;
  std::vector<Plane> all{{0, coloured ? 3 : 1}};
  for (int64_t channel = all.front().count; channel < channels; ++channel) all.push_back({channel, 1});
  return all;
}

at::Tensor Image::missing() const {
  at::Tensor gaps = at::zeros(pixels.sizes(), at::kBool);
  if (!no_data) return gaps;
  for (const Plane& plane : planes()) {
    const at::Tensor values = plane.of(pixels).to(at::kDouble);
    plane.of(gaps).copy_((values == *no_data).all(2, /*keepdim=*/true) | values.isnan().any(2, /*keepdim=*/true));
  }
  return gaps;
}

void Image::set_values(const at::Tensor& values, const at::Tensor& missing) {
  const at::ScalarType depth = pixels.scalar_type();
  pixels = to_depth(values, depth);
  if (!no_data) return;
  // A whole number that was rounded to `no_data` takes the next one.
  at::Tensor exact = pixels.to(at::kDouble);
  if (!c10::isFloatingType(depth)) exact = exact.masked_fill(this->missing(), *no_data + (*no_data > 0 ? -1 : 1));
  pixels = to_depth(exact.masked_fill(missing, *no_data), depth);
}

double white_of(at::ScalarType depth) {
  if (depth == at::kByte) return 255;
  return depth == at::kUInt16 ? 65535 : 1;
}

at::Tensor to_depth(const at::Tensor& values, at::ScalarType depth) {
  if (c10::isFloatingType(depth) || values.scalar_type() == depth) return values.to(depth);
  const int bits = 8 * static_cast<int>(c10::elementSize(depth));
  const double span = std::ldexp(1, c10::isSignedType(depth) ? bits - 1 : bits);
  return (bits > 16 ? values.to(at::kDouble) : values)
      .round()
      .clamp_(c10::isSignedType(depth) ? -span : 0, std::floor(std::nextafter(span, 0)))
      .to(depth);
}

Image split_alpha(const at::Tensor& channels) {
  const int64_t colours = channels.size(2) >= 3 ? 3 : 1;
  return {channels.slice(2, 0, colours),
          channels.size(2) > colours ? channels.slice(2, colours, colours + 1) : at::Tensor()};
}

at::Tensor join_alpha(const Image& image) {
  return image.alpha.defined() ? at::cat({image.pixels, image.alpha}, 2) : image.pixels.contiguous();
}

at::Tensor as_array(std::span<const Image> pages) {
  std::vector<at::Tensor> all;
  for (const Image& page : pages) {
    const at::Tensor& added = all.emplace_back(join_alpha(page));
    require(added.sizes() == all.front().sizes() && added.dtype() == all.front().dtype(),
            "its pages differ in size or type, so they are no array");
  }
  return (all.size() == 1 ? all.front() : at::stack(all)).squeeze(-1);
}

}  // namespace ds2p::internal
