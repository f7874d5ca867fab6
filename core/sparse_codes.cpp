#include <ds2p/core/sparse_codes.h>

#include <algorithm>
#include <vector>

#include <ATen/ATen.h>

namespace ds2p {
namespace {

at::Tensor offsets_of(const at::Tensor& counts) { return at::cat({at::zeros({1}, at::kLong), counts.cumsum(0)}); }

}  // namespace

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

}  // namespace ds2p
