#include <ds2p/core/sparse_codes.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/parallel.h>

namespace ds2p {
namespace {

at::Tensor offsets_of(const at::Tensor& counts) { return at::cat({at::zeros({1}, at::kLong), counts.cumsum(0)}); }

constexpr int64_t kBlockRows = 8192;

// Codes with the given `offsets`. Each call of what `entries_of(row)` returns names that row's next entry in `codes`.
template <typename Entries>
SparseCodes rebuilt(const SparseCodes& codes, const at::Tensor& offsets, const Entries& entries_of) {
  const int64_t rows = offsets.size(0) - 1;
  const auto* bounds = offsets.const_data_ptr<int64_t>();
  const at::Tensor indices = codes.indices.contiguous();
  const at::Tensor values = codes.values.contiguous();
  SparseCodes result{offsets, indices.new_empty({bounds[rows]}), values.new_empty({bounds[rows]}), codes.atoms};
  const auto copy = [&, old_indices = indices.const_data_ptr<int32_t>(),
                     new_indices = result.indices.data_ptr<int32_t>()](const auto* old_values, auto* new_values) {
    for_each_block(rows, kBlockRows, [&](const Block& block, int /*worker*/) {
      for (int64_t row = block.begin; row < block.end; ++row) {
        auto next_entry = entries_of(row);
        for (int64_t place = bounds[row]; place < bounds[row + 1]; ++place) {
          const int64_t entry = next_entry();
          new_indices[place] = old_indices[entry];
          new_values[place] = old_values[entry];
        }
      }
    });
  };
  AT_DISPATCH_FLOATING_TYPES(values.scalar_type(), "SparseCodes",
                             [&] { copy(values.const_data_ptr<scalar_t>(), result.values.data_ptr<scalar_t>()); });
  return result;
}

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
  const auto* firsts = starts.const_data_ptr<int64_t>();
  return rebuilt(*this, offsets_of(offsets.index_select(0, picked + 1) - starts),
                 [=](int64_t row) { return [entry = firsts[row]]() mutable { return entry++; }; });
}

SparseCodes SparseCodes::filter(const at::Tensor& keep) const {
  const at::Tensor flags = keep.contiguous();
  const at::Tensor counts = at::empty({rows()}, at::kLong);
  const auto* kept = flags.const_data_ptr<bool>();
  const auto* bounds = offsets.const_data_ptr<int64_t>();
  for_each_block(rows(), kBlockRows, [=, sums = counts.data_ptr<int64_t>()](const Block& block, int /*worker*/) {
    for (int64_t row = block.begin; row < block.end; ++row)
      sums[row] = std::count(kept + bounds[row], kept + bounds[row + 1], true);
  });
  return rebuilt(*this, offsets_of(counts), [=](int64_t row) {
    return [kept, entry = bounds[row]]() mutable {
      while (!kept[entry]) ++entry;
      return entry++;
    };
  });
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
  if (excess <= 0) return 0;
  // at::kthvalue also tracks the positions, and takes several times as long.
  const at::Tensor magnitudes = values.abs().to(at::kDouble);
  const std::span sizes(magnitudes.data_ptr<double>(), entries());
  std::ranges::nth_element(sizes, sizes.begin() + excess - 1);
  return sizes[excess - 1];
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
