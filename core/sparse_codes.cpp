#include <ds2p/core/sparse_codes.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include <ATen/ATen.h>

namespace ds2p {
namespace {

at::Tensor offsets_of(const at::Tensor& counts) { return at::cat({at::zeros({1}, at::kLong), counts.cumsum(0)}); }

}  // namespace

SparseCodes SparseCodes::zeros(int64_t rows, int64_t atoms, at::ScalarType dtype) {
  return {at::zeros({rows + 1}, at::kLong), at::empty({0}, at::kInt), at::empty({0}, dtype), atoms};
}

SparseCodes SparseCodes::from_dense(const at::Tensor& codes) {
  const at::Tensor dense = codes.detach().cpu();
  const at::Tensor places = dense.nonzero();
  const at::Tensor rows = places.select(1, 0);
  const at::Tensor columns = places.select(1, 1);
  return {offsets_of(rows.bincount({}, dense.size(0))), columns.to(at::kInt), dense.index({rows, columns}),
          dense.size(1)};
}

SparseCodes SparseCodes::concatenate(std::span<const SparseCodes> parts) {
  std::vector<at::Tensor> counts;
  std::vector<at::Tensor> indices;
  std::vector<at::Tensor> values;
  for (const SparseCodes& part : parts) {
    counts.push_back(part.offsets.diff());
    indices.push_back(part.indices);
    values.push_back(part.values);
  }
  return {offsets_of(at::cat(counts)), at::cat(indices), at::cat(values), parts.front().atoms};
}

double SparseCodes::mean_nonzeros() const {
  return static_cast<double>(entries()) / static_cast<double>(std::max<int64_t>(rows(), 1));
}

at::Tensor SparseCodes::entry_rows() const { return at::repeat_interleave(offsets.diff()); }

at::Tensor SparseCodes::to_dense() const {
  return at::zeros({rows(), atoms}, values.options()).index_put_({entry_rows(), indices}, values);
}

Source SparseCodes::as_source() const {
  return {rows(), atoms, [codes = *this](const at::Tensor& picked) { return codes.select(picked).to_dense(); }};
}

SparseCodes SparseCodes::slice(int64_t begin, int64_t end) const {
  const auto first = offsets[begin].item<int64_t>();
  const auto last = offsets[end].item<int64_t>();
  return {offsets.slice(0, begin, end + 1) - first, indices.slice(0, first, last), values.slice(0, first, last), atoms};
}

SparseCodes SparseCodes::select(const at::Tensor& picked) const {
  const at::Tensor starts = offsets.index_select(0, picked);
  const at::Tensor counts = offsets.index_select(0, picked + 1) - starts;
  const at::Tensor new_offsets = offsets_of(counts);
  const at::Tensor shifts = (starts - new_offsets.slice(0, 0, -1)).index_select(0, at::repeat_interleave(counts));
  const at::Tensor sources = shifts + at::arange(shifts.size(0));
  return {new_offsets, indices.index_select(0, sources), values.index_select(0, sources), atoms};
}

SparseCodes SparseCodes::filter(const at::Tensor& keep) const {
  return {offsets_of(keep).index_select(0, offsets), indices.masked_select(keep), values.masked_select(keep), atoms};
}

SparseCodes SparseCodes::keep_largest(int64_t count) const {
  const at::Tensor magnitudes = values.abs().to(at::kDouble);
  const at::Tensor keep = at::ones({entries()}, at::kBool);
  const auto* bounds = offsets.const_data_ptr<int64_t>();
  const auto* sizes = magnitudes.const_data_ptr<double>();
  auto* kept = keep.data_ptr<bool>();
  std::vector<std::pair<double, int64_t>> ranked;
  for (int64_t row = 0, end = rows(); row < end; ++row) {
    if (bounds[row + 1] - bounds[row] <= count) continue;
    ranked.clear();
    for (int64_t entry = bounds[row]; entry < bounds[row + 1]; ++entry) ranked.emplace_back(-sizes[entry], entry);
    std::ranges::nth_element(ranked, ranked.begin() + count);
    for (const auto& [size, entry] : std::span(ranked).subspan(count)) kept[entry] = false;
  }
  return filter(keep);
}

double SparseCodes::cutoff_for(double mean) const {
  const int64_t excess = entries() - std::llround(mean * static_cast<double>(rows()));
  return excess > 0 ? std::get<0>(values.abs().kthvalue(excess)).item<double>() : 0;
}

SparseCodes SparseCodes::replace(const at::Tensor& picked, const SparseCodes& others) const {
  const at::Tensor sources = at::arange(rows()).index_put_({picked}, rows() + at::arange(others.rows()));
  return concatenate(std::array{*this, others}).select(sources);
}

// A counting sort by atom.
SparseCodes SparseCodes::transposed() const {
  const at::Tensor starts = offsets_of(indices.bincount({}, atoms));
  const at::Tensor users = at::empty_like(indices);
  const at::Tensor sources = at::empty({entries()}, at::kLong);
  std::vector<int64_t> next(starts.const_data_ptr<int64_t>(), starts.const_data_ptr<int64_t>() + atoms);
  const auto* bounds = offsets.const_data_ptr<int64_t>();
  const auto* atom_of = indices.const_data_ptr<int32_t>();
  auto* user_at = users.data_ptr<int32_t>();
  auto* source_at = sources.data_ptr<int64_t>();
  for (int64_t row = 0, count = rows(); row < count; ++row) {
    for (int64_t entry = bounds[row]; entry < bounds[row + 1]; ++entry) {
      const int64_t place = next[atom_of[entry]]++;
      user_at[place] = static_cast<int32_t>(row);
      source_at[place] = entry;
    }
  }
  return {starts, users, values.index_select(0, sources), rows()};
}

}  // namespace ds2p
