#include <ds2p/core/runtime/division.h>

#include <algorithm>
#include <span>

#include <ATen/ATen.h>

#include <ds2p/core/sparse_codes.h>

namespace ds2p::internal {

Division::Division(const TeamPointer& team, int64_t rows) : team_(team) {
  if (team_) assign(at::arange(rows).mul_(team->size()).floor_divide_(std::max<int64_t>(rows, 1)).to(at::kInt));
}

void Division::assign(const at::Tensor& owners) {
  owners_ = owners;
  positions_ = (owners == team_->rank()).nonzero().squeeze(1);
  first_ = (owners < team_->rank()).sum().item<int64_t>();
  const bool in_order = std::ranges::is_sorted(std::span(owners.const_data_ptr<int32_t>(), owners.numel()));
  places_ = in_order ? at::Tensor() : owners.argsort(/*stable=*/true).argsort();
}

Division Division::subset(const at::Tensor& indices) const {
  Division part = *this;
  if (team_) part.assign(owners_.index_select(0, indices));
  return part;
}

int64_t Division::position(int64_t own_row) const {
  return team_ ? positions_.const_data_ptr<int64_t>()[own_row] : own_row;
}

at::Tensor Division::own_places(const at::Tensor& indices) const {
  const at::Tensor places = (places_.defined() ? places_.index_select(0, indices) : indices) - first_;
  const bool all_own = std::ranges::all_of(std::span(places.const_data_ptr<int64_t>(), places.numel()),
                                           [&](int64_t place) { return place >= 0 && place < positions_.numel(); });
  return all_own ? places : at::Tensor();
}

at::Tensor Division::own(const at::Tensor& rows) const {
  return team_ ? rows.index_select(0, positions_.to(rows.device())) : rows;
}

SparseCodes Division::own(const SparseCodes& codes) const {
  if (!team_) return codes;
  return places_.defined() ? codes.select(positions_) : codes.slice(first_, first_ + positions_.numel());
}

at::Tensor Division::whole(const at::Tensor& rows) const {
  return places_.defined() ? gather(rows).index_select(0, places_.to(rows.device())) : gather(rows);
}

SparseCodes Division::whole(const SparseCodes& codes) const {
  if (!team_) return codes;
  const SparseCodes gathered{at::constant_pad_nd(gather(codes.offsets.diff()), {1, 0}).cumsum(0), gather(codes.indices),
                             gather(codes.values), codes.atoms};
  return places_.defined() ? gathered.select(places_) : gathered;
}

void Division::sum(const at::Tensor& values) const {
  if (!team_) return;
  const at::Tensor near = values.cpu().contiguous();
  team_->sum(near);
  values.copy_(near);
}

at::Tensor Division::gather(const at::Tensor& rows) const {
  return team_ ? team_->gather(rows.cpu().contiguous()).to(rows.device()) : rows;
}

}  // namespace ds2p::internal
