#include <ds2p/io/rows/joined_rows.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/core/sparse_codes.h>

namespace ds2p::internal {
namespace {

// Calls `visit(part, rows of that part, their places among the indices)` for each part that `indices` touch, in order.
template <typename Visit>
void by_part(const std::vector<int64_t>& starts, const at::Tensor& indices, const Visit& visit) {
  const auto [sorted, places] = indices.sort();
  const auto* wanted = sorted.const_data_ptr<int64_t>();
  for (int64_t begin = 0; begin < sorted.size(0);) {
    const auto part = std::ranges::upper_bound(starts, wanted[begin]) - starts.begin() - 1;
    const auto end = std::lower_bound(wanted + begin, wanted + sorted.size(0), starts.at(part + 1)) - wanted;
    visit(part, sorted.slice(0, begin, end) - starts[part], places.slice(0, begin, end));
    begin = end;
  }
}

}  // namespace

Source end_to_end(const std::vector<Source>& parts) {
  if (parts.size() == 1) return parts.front();
  std::vector<int64_t> starts{0};
  at::ScalarType dtype = at::kFloat;
  for (const Source& part : parts) {
    starts.push_back(starts.back() + part.size());
    dtype = at::promote_types(dtype, part.slice(0, 0).scalar_type());
  }
  const int64_t features = parts.front().features();
  if (std::ranges::all_of(parts, &Source::is_sparse)) {
    return Source::sparse(starts.back(), features, [=](const at::Tensor& indices) {
      std::vector<SparseCodes> pieces{SparseCodes::zeros(0, features, dtype)};
      std::vector<at::Tensor> order{at::empty({0}, at::kLong)};
      by_part(starts, indices, [&](int64_t part, const at::Tensor& rows, const at::Tensor& places) {
        pieces.push_back(parts[part].sparse_rows(rows));
        order.push_back(places);
      });
      return SparseCodes::concatenate(pieces).select(at::cat(order).argsort());
    });
  }
  return {starts.back(), features, [=](const at::Tensor& indices) {
            const at::Tensor all = at::empty({indices.size(0), features}, dtype);
            by_part(starts, indices, [&](int64_t part, const at::Tensor& rows, const at::Tensor& places) {
              all.index_copy_(0, places, parts[part].rows(rows).to(dtype));
            });
            return all;
          }};
}

void JoinedRows::add(const Source& rows, const std::string& name) {
  constexpr int64_t kManyFiles = 256;
  constexpr int64_t kSmallValues = 1 << 16;
  constexpr size_t kMostParts = 16384;
  if (parts_.empty()) features_ = rows.features();
  require(rows.features() == features_, "{} has {} features, but the files before it have {}", name, rows.features(),
          features_);
  const bool small = files_ > kManyFiles && rows.size() * features_ <= kSmallValues;
  if (rows.is_sparse() || (!small && parts_.size() < kMostParts)) {
    parts_.push_back({rows});
    return;
  }
  const at::ScalarType dtype = rows.slice(0, 0).scalar_type();
  if (parts_.empty() || parts_.back().kept || parts_.back().dtype != dtype) parts_.push_back({std::nullopt, 0, dtype});
  Spool& spool = spools_[dtype];
  for (int64_t begin = 0; begin < rows.size(); begin += Source::kBlockRows)
    spool.append(rows.slice(begin, std::min(begin + Source::kBlockRows, rows.size())));
  parts_.back().copied_rows += rows.size();
}

Source JoinedRows::finish() {
  std::map<at::ScalarType, at::Tensor> rest;
  for (auto& [dtype, spool] : spools_) rest[dtype] = spool.values(dtype);
  std::vector<Source> sources;
  for (const Part& part : parts_) {
    if (part.kept) {
      sources.push_back(*part.kept);
      continue;
    }
    at::Tensor& values = rest[part.dtype];
    sources.emplace_back(values.slice(0, 0, part.copied_rows * features_).view({part.copied_rows, features_}));
    values = values.slice(0, part.copied_rows * features_);
  }
  return end_to_end(sources);
}

}  // namespace ds2p::internal
