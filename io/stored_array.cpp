#include <ds2p/io/stored_array.h>

#include <array>
#include <bit>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/data/working_type.h>

namespace ds2p {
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

Source StoredArray::as_signals(std::string_view name) const {
  require(stored.dim() >= 2,
          "{} has {} axes, but signals need two, [samples, features]: for a single one, use reshape(1, -1)", name,
          stored.dim());
  const at::ScalarType dtype = stored.scalar_type();
  const at::ScalarType wide = working_type(dtype);
  return {stored.size(0), c10::multiply_integers(stored.sizes().slice(1)),
          [dtype, wide, bits = as_integers(stored), swapped = big_endian](const at::Tensor& rows) {
            // index_select would first make the whole of a Fortran array contiguous.
            const at::Tensor picked = bits.is_contiguous() ? bits.index_select(0, rows) : bits.index({rows});
            return StoredArray{picked.view(dtype), swapped}.view().flatten(1).to(wide);
          }};
}

}  // namespace ds2p
