#include <ds2p/io/arrays/stored_array.h>

#include <array>
#include <bit>
#include <numeric>
#include <ranges>

#include <ATen/ATen.h>

#include <ds2p/data/rows/working_type.h>

namespace ds2p::internal {
namespace {

// LibTorch cannot index every type, but it can a signed integer of each width.
at::Tensor as_integers(const at::Tensor& values) {
  constexpr std::array kByWidth{at::kChar, at::kShort, at::kInt, at::kLong};
  return values.view(kByWidth.at(std::countr_zero(values.itemsize())));
}

}  // namespace

at::Tensor StoredArray::read() const {
  const at::Tensor copy = as_integers(stored).clone(at::MemoryFormat::Contiguous);
  if (!big_endian || copy.numel() == 0) return copy.view(stored.scalar_type());
  return copy.view({-1}).view(at::kByte).view({copy.numel(), -1}).flip(1).view(stored.scalar_type()).view(copy.sizes());
}

at::Tensor StoredArray::view() const { return big_endian || !stored.is_contiguous() ? read() : stored; }

Source StoredArray::as_signals(int64_t sample_axes) const {
  const at::ScalarType dtype = stored.scalar_type();
  const std::vector<int64_t> leading = stored.sizes().slice(0, sample_axes).vec();
  const int64_t samples = c10::multiply_integers(leading);
  const int64_t features = c10::multiply_integers(stored.sizes().slice(sample_axes));
  const at::Tensor bits = as_integers(stored);
  const auto pick = [=](const at::Tensor& rows) {
    if (bits.is_contiguous()) return bits.view({samples, features}).index_select(0, rows);
    // index_select would first make the whole of a Fortran array contiguous.
    c10::List<std::optional<at::Tensor>> places({at::zeros_like(rows)});
    int64_t stride = samples;
    for (const int64_t size : leading) places.push_back(rows.floor_divide(stride /= size).remainder_(size));
    return bits.unsqueeze(0).index(places).reshape({rows.size(0), features});
  };
  return {samples, features, [=, swapped = big_endian](const at::Tensor& rows) {
            const at::Tensor values = StoredArray{pick(rows).view(dtype), swapped}.view();
            return values.to(working_type(dtype));
          }};
}

StoredArray column_major(const StoredArray& array) {
  std::vector<int64_t> axes(array.stored.dim());
  std::ranges::iota(std::views::reverse(axes), 0);
  return {array.stored.permute(axes), array.big_endian};
}

}  // namespace ds2p::internal
