#include <ds2p/core/sparse_codes.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/order_statistic.h>
#include <ds2p/core/runtime/parallel.h>

namespace ds2p {

using namespace internal;

namespace {

constexpr int64_t kBlockRows = 8192;

// Codes whose rows have `length_of(row)` entries, which `fill(row, indices, values)` writes.
template <typename T, typename Length, typename Fill>
SparseCodes built(int64_t rows, int64_t atoms, const Length& length_of, const Fill& fill) {
  const at::Tensor offsets = at::empty({rows + 1}, at::kLong);
  auto* bounds = offsets.data_ptr<int64_t>();
  bounds[0] = 0;
  for_each_block(rows, kBlockRows, [&](const Block& block, int /*worker*/) {
    for (int64_t row = block.begin; row < block.end; ++row) bounds[row + 1] = length_of(row);
  });
  std::partial_sum(bounds, bounds + rows + 1, bounds);
  SparseCodes codes{offsets, at::empty({bounds[rows]}, at::kInt),
                    at::empty({bounds[rows]}, c10::CppTypeToScalarType<T>::value), atoms};
  auto* indices = codes.indices.data_ptr<int32_t>();
  auto* values = codes.values.data_ptr<T>();
  for_each_block(rows, kBlockRows, [&](const Block& block, int /*worker*/) {
    for (int64_t row = block.begin; row < block.end; ++row) fill(row, indices + bounds[row], values + bounds[row]);
  });
  return codes;
}

// Reads rows of codes through plain pointers.
template <typename T>
class Rows {
 public:
  explicit Rows(const SparseCodes& codes)
      : codes_{codes.offsets.contiguous(), codes.indices.contiguous(), codes.values.contiguous()},
        bounds_(codes_.offsets.const_data_ptr<int64_t>()),
        indices_(codes_.indices.const_data_ptr<int32_t>()),
        values_(codes_.values.const_data_ptr<T>()) {}

  [[nodiscard]] int64_t length(int64_t row) const { return bounds_[row + 1] - bounds_[row]; }

  // Calls `visit(entry, index, value)` along a row.
  template <typename Visit>
  void along(int64_t row, const Visit& visit) const {
    for (int64_t entry = bounds_[row]; entry < bounds_[row + 1]; ++entry) visit(entry, indices_[entry], values_[entry]);
  }

  void copy(int64_t row, int32_t* indices, T* values) const {
    along(row, [&](int64_t /*entry*/, int32_t index, T value) {
      *indices++ = index;
      *values++ = value;
    });
  }

 private:
  SparseCodes codes_;
  const int64_t* bounds_;
  const int32_t* indices_;
  const T* values_;
};

// Returns `body(rows)` for the type of the codes' values.
template <typename Body>
SparseCodes with_rows(const SparseCodes& codes, const Body& body) {
  return AT_DISPATCH_FLOATING_TYPES(codes.values.scalar_type(), "SparseCodes",
                                    [&] { return body(Rows<scalar_t>(codes)); });
}

template <typename T>
SparseCodes without_zeros(const at::Tensor& dense) {
  const int64_t atoms = dense.size(1);
  const auto* all = dense.const_data_ptr<T>();
  const auto length = [=](int64_t row) { return atoms - std::count(all + row * atoms, all + (row + 1) * atoms, T{0}); };
  return built<T>(dense.size(0), atoms, length, [=](int64_t row, int32_t* indices, T* values) {
    for (int32_t atom = 0; atom < atoms; ++atom) {
      if (all[row * atoms + atom] == 0) continue;
      *indices++ = atom;
      *values++ = all[row * atoms + atom];
    }
  });
}

// Only the entries leave the device, in one copy.
SparseCodes downloaded(const at::Tensor& dense) {
  const at::Tensor found = dense.flatten().nonzero().squeeze(1);
  const at::Tensor entries = at::stack({found.to(at::kDouble), dense.take(found).to(at::kDouble)}).cpu();
  const at::Tensor places = entries[0].to(at::kLong);
  const int64_t atoms = dense.size(1);
  return {at::searchsorted(places, at::arange(dense.size(0) + 1) * atoms), (places % atoms).to(at::kInt),
          entries[1].to(at::promote_types(dense.scalar_type(), at::kFloat)), atoms};
}

// A counting sort by atom. Each thread takes a stretch of the rows, and has its own places in each atom's list.
template <typename T>
SparseCodes transpose(const SparseCodes& codes, const Rows<T>& rows) {
  const int64_t stretch = std::max(kBlockRows, ceil_div(codes.rows(), worker_count()));
  std::vector places(ceil_div(codes.rows(), stretch), std::vector<int64_t>(codes.atoms));
  const auto for_each_entry = [&](const auto& visit) {
    for_each_block(codes.rows(), stretch, [&](const Block& block, int /*worker*/) {
      std::vector<int64_t>& own = places[block.index];
      for (int64_t row = block.begin; row < block.end; ++row)
        rows.along(row, [&](int64_t /*entry*/, int32_t atom, T value) { visit(own.at(atom)++, row, value); });
    });
  };
  for_each_entry([](int64_t /*place*/, int64_t /*row*/, T /*value*/) {});

  SparseCodes users{at::empty({codes.atoms + 1}, at::kLong), codes.indices.new_empty({codes.entries()}),
                    codes.values.new_empty({codes.entries()}), codes.rows()};
  auto* bounds = users.offsets.data_ptr<int64_t>();
  bounds[0] = 0;
  for (int64_t atom = 0, next = 0; atom < codes.atoms; bounds[++atom] = next) {
    for (std::vector<int64_t>& own : places) next += std::exchange(own[atom], next);
  }
  for_each_entry([indices = users.indices.data_ptr<int32_t>(), values = users.values.data_ptr<T>()](
                     int64_t place, int64_t row, T value) {
    indices[place] = static_cast<int32_t>(row);
    values[place] = value;
  });
  return users;
}

}  // namespace

SparseCodes SparseCodes::zeros(int64_t rows, int64_t atoms, at::ScalarType dtype) {
  return {at::zeros({rows + 1}, at::kLong), at::empty({0}, at::kInt), at::empty({0}, dtype), atoms};
}

SparseCodes SparseCodes::from_dense(const at::Tensor& codes) {
  if (!codes.is_cpu()) return downloaded(codes.detach());
  const at::Tensor dense = codes.detach().to(at::kCPU, at::promote_types(codes.scalar_type(), at::kFloat)).contiguous();
  return AT_DISPATCH_FLOATING_TYPES(dense.scalar_type(), "from_dense", [&] { return without_zeros<scalar_t>(dense); });
}

SparseCodes SparseCodes::concatenate(std::span<const SparseCodes> parts) {
  int64_t rows = 0;
  for (const SparseCodes& part : parts) rows += part.rows();
  const at::Tensor offsets = at::empty({rows + 1}, at::kLong);
  auto* last = offsets.data_ptr<int64_t>();
  *last = 0;
  for (const SparseCodes& part : parts) {
    const auto bounds = part.offsets.accessor<int64_t, 1>();
    for (int64_t row = 1, before = *last; row < bounds.size(0); ++row) *++last = before + bounds[row];
  }
  const auto joined = [&](at::Tensor SparseCodes::* member) {
    std::vector<at::Tensor> all;
    for (const SparseCodes& part : parts) all.push_back(part.*member);
    return std::ranges::all_of(all, &at::Tensor::defined) ? at::cat(all) : at::Tensor();
  };
  return {offsets,
          joined(&SparseCodes::indices),
          joined(&SparseCodes::values),
          parts.front().atoms,
          joined(&SparseCodes::means),
          joined(&SparseCodes::norms_taken)};
}

double SparseCodes::mean_nonzeros() const {
  return static_cast<double>(entries()) / static_cast<double>(std::max<int64_t>(rows(), 1));
}

at::Tensor SparseCodes::entry_rows() const { return at::repeat_interleave(offsets.diff()); }

at::Tensor SparseCodes::norms() const {
  return at::zeros({rows()}, at::kDouble).index_add_(0, entry_rows(), values.to(at::kDouble).square()).sqrt_();
}

at::Tensor SparseCodes::to_dense() const {
  return at::zeros({rows(), atoms}, values.options()).index_put_({entry_rows(), indices}, values);
}

Source SparseCodes::as_source() const {
  return {rows(), atoms, [codes = *this](const at::Tensor& picked) { return codes.select(picked).to_dense(); }};
}

SparseCodes SparseCodes::slice(int64_t begin, int64_t end) const {
  const auto first = offsets[begin].item<int64_t>();
  const auto last = offsets[end].item<int64_t>();
  const auto part = [&](const at::Tensor& all) { return all.defined() ? all.slice(0, begin, end) : all; };
  return {offsets.slice(0, begin, end + 1) - first,
          indices.slice(0, first, last),
          values.slice(0, first, last),
          atoms,
          part(means),
          part(norms_taken)};
}

SparseCodes SparseCodes::select(const at::Tensor& picked) const {
  const auto sources = picked.accessor<int64_t, 1>();
  SparseCodes result = with_rows(*this, [&, count = rows()]<typename T>(const Rows<T>& all) {
    const auto length = [&](int64_t row) {
      TORCH_CHECK_INDEX(sources[row] >= 0 && sources[row] < count, "the codes have no row ", sources[row]);
      return all.length(sources[row]);
    };
    return built<T>(sources.size(0), atoms, length, [&](int64_t row, int32_t* to_indices, T* to_values) {
      all.copy(sources[row], to_indices, to_values);
    });
  });
  if (means.defined()) result.means = means.index_select(0, picked);
  if (norms_taken.defined()) result.norms_taken = norms_taken.index_select(0, picked);
  return result;
}

SparseCodes SparseCodes::filter(const at::Tensor& keep) const {
  const auto kept = keep.accessor<bool, 1>();
  return with_rows(*this, [&]<typename T>(const Rows<T>& all) {
    const auto length = [&](int64_t row) {
      int64_t count = 0;
      all.along(row, [&](int64_t entry, int32_t /*index*/, T /*value*/) { count += kept[entry] ? 1 : 0; });
      return count;
    };
    return built<T>(rows(), atoms, length, [&](int64_t row, int32_t* to_indices, T* to_values) {
      all.along(row, [&](int64_t entry, int32_t index, T value) {
        if (!kept[entry]) return;
        *to_indices++ = index;
        *to_values++ = value;
      });
    });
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
  return excess > 0 ? kth_smallest(values.abs(), excess) : 0;
}

SparseCodes SparseCodes::replace(const at::Tensor& picked, const SparseCodes& others) const {
  const at::Tensor places = at::full({rows()}, -1, at::kLong).index_copy_(0, picked, at::arange(others.rows()));
  const auto* place = places.const_data_ptr<int64_t>();
  return with_rows(*this, [&]<typename T>(const Rows<T>& own) {
    const Rows<T> theirs(others);
    const auto length = [&](int64_t row) { return place[row] < 0 ? own.length(row) : theirs.length(place[row]); };
    return built<T>(rows(), atoms, length, [&](int64_t row, int32_t* to_indices, T* to_values) {
      (place[row] < 0 ? own : theirs).copy(place[row] < 0 ? row : place[row], to_indices, to_values);
    });
  });
}

SparseCodes SparseCodes::transposed() const {
  return with_rows(*this, [&](const auto& all) { return transpose(*this, all); });
}

}  // namespace ds2p
