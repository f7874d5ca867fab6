#include <ds2p/io/arrays/sparse_matrix.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/data/rows/working_type.h>

namespace ds2p::internal {
namespace {

bool all_below(const at::Tensor& indices, int64_t bound) {
  return indices.numel() == 0 || (indices.min().item<int64_t>() >= 0 && indices.max().item<int64_t>() < bound);
}

at::Tensor as_indices(const at::Tensor& array) {
  return array.scalar_type() == at::kInt ? array.flatten() : array.flatten().to(at::kLong);
}

std::pair<int64_t, int64_t> checked_shape(const at::Tensor& shape) {
  const at::Tensor sides = as_indices(shape);
  require(sides.numel() == 2 && all_below(sides, int64_t{1} << 31),
          "its shape is not that of a matrix of under 2^31 rows");
  return {sides[0].item<int64_t>(), sides[1].item<int64_t>()};
}

at::Tensor checked_values(const at::Tensor& array) {
  const at::Tensor values = array.flatten().to(working_type(array.scalar_type()));
  require(
      values.numel() == 0 || (std::isfinite(values.min().item<double>()) && std::isfinite(values.max().item<double>())),
      "it holds NaN or an infinity");
  return values;
}

// Whether CSR arrays are already as SparseCodes promises, so that they can stay on disk.
bool is_canonical(const SparseCodes& codes, int64_t rows) {
  if (codes.indices.scalar_type() != at::kInt || codes.rows() != rows || codes.indices.numel() != codes.entries())
    return false;
  const std::span offsets(codes.offsets.const_data_ptr<int64_t>(), rows + 1);
  if (offsets.front() != 0 || offsets.back() != codes.entries() || !std::ranges::is_sorted(offsets)) return false;
  const auto* indices = codes.indices.const_data_ptr<int32_t>();
  for (int64_t row = 0; row < rows; ++row) {
    const std::span support(indices + offsets[row], indices + offsets[row + 1]);
    if (support.empty()) continue;
    if (support.front() < 0 || support.back() >= codes.atoms ||
        std::ranges::adjacent_find(support, std::greater_equal{}) != support.end())
      return false;
  }
  return codes.values.count_nonzero().item<int64_t>() == codes.entries();
}

}  // namespace

SparseCodes from_coordinates(const at::Tensor& shape, const at::Tensor& rows, const at::Tensor& columns,
                             const at::Tensor& values) {
  const auto [height, width] = checked_shape(shape);
  require(rows.numel() == values.numel() && columns.numel() == values.numel(), "its indices do not match its data");
  const at::Tensor places = at::stack({rows.flatten().to(at::kLong), columns.flatten().to(at::kLong)});
  require(all_below(places[0], height) && all_below(places[1], width), "it has an index outside its shape");
  constexpr int64_t kMostEmptyRows = 1 << 26;
  require(height <= kMostEmptyRows + values.numel(), "it claims {} rows, nearly all of them empty", height);
  const at::Tensor entries = checked_values(values);
  const at::Tensor matrix =
      at::sparse_coo_tensor(places, entries, {height, width}, entries.options().layout(at::kSparse)).coalesce();
  const SparseCodes codes{at::_convert_indices_from_coo_to_csr(matrix.indices()[0], height),
                          matrix.indices()[1].to(at::kInt), matrix.values(), width};
  return codes.filter(codes.values != 0);
}

SparseCodes from_compressed(const at::Tensor& shape, const at::Tensor& offsets, const at::Tensor& indices,
                            const at::Tensor& values, bool by_column) {
  const auto [height, width] = checked_shape(shape);
  const auto [lines, length] = by_column ? std::pair(width, height) : std::pair(height, width);
  const at::Tensor places = as_indices(indices);
  require(offsets.numel() == lines + 1, "its indptr does not match its shape");
  require(all_below(places, length), "it has an index outside its shape");
  SparseCodes stored{offsets.flatten().to(at::kLong), places.to(at::kInt), checked_values(values), length};
  if (!by_column && is_canonical(stored, lines)) return stored;
  const at::Tensor counts = stored.offsets.diff();
  require(all_below(counts, stored.entries() + 1) && counts.sum().item<int64_t>() == stored.entries(),
          "its indptr does not match its data");
  const at::Tensor owners = at::repeat_interleave(counts);
  return from_coordinates(shape, by_column ? places : owners, by_column ? owners : places, stored.values);
}

}  // namespace ds2p::internal
