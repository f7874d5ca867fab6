#include <ds2p/core/linalg/rows.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/core/runtime/parallel.h>

namespace ds2p::internal {

namespace {

// Several times faster than at::topk on short rows: most entries fail one predictable comparison.
template <typename T>
void copy_largest(const T* row, int64_t columns, int64_t count, T* output, std::vector<std::pair<T, int64_t>>& kept) {
  kept.clear();
  T smallest = 0;
  for (int64_t j = 0; j < columns; ++j) {
    if (std::abs(row[j]) <= smallest) continue;
    const T size = std::isnan(row[j]) ? std::numeric_limits<T>::infinity() : std::abs(row[j]);
    if (std::ssize(kept) == count) kept.pop_back();
    kept.emplace(std::ranges::upper_bound(kept, size, std::greater{}, &std::pair<T, int64_t>::first), size, j);
    if (std::ssize(kept) == count) smallest = kept.back().first;
  }
  for (const auto& entry : kept) output[entry.second] = row[entry.second];
}

}  // namespace

at::Tensor row_divisors(const at::Tensor& matrix) {
  const at::Tensor norms = at::linalg_vector_norm(matrix, 2, 1, /*keepdim=*/true);
  return norms.masked_fill(norms == 0, 1);
}

void check_finite(const at::Tensor& matrix, std::string_view name, int64_t first_row) {
  if (std::isfinite(matrix.sum().item<double>())) return;
  const at::Tensor places = matrix.isfinite().logical_not().nonzero();
  if (places.size(0) == 0) return;  // Only the sum overflowed.
  const auto row = places[0][0].item<int64_t>();
  const auto column = places[0][1].item<int64_t>();
  refuse("{} holds {} at row {}, column {} (counting from 0): remove or fill it", name,
         matrix[row][column].item<double>(), first_row + row, column);
}

at::Tensor unit_rows(const at::Tensor& matrix) { return matrix / row_divisors(matrix); }

at::Tensor keep_largest(const at::Tensor& matrix, int64_t count) {
  if (!matrix.is_cpu()) {
    const at::Tensor places = std::get<1>(matrix.abs().topk(std::min(count, matrix.size(1)), 1));
    return at::zeros_like(matrix).scatter_(1, places, matrix.gather(1, places));
  }
  constexpr int64_t kBlockRows = 128;
  const at::Tensor rows = matrix.to(at::promote_types(matrix.scalar_type(), at::kFloat)).contiguous();
  const at::Tensor result = at::zeros_like(rows);
  const int64_t columns = rows.size(1);
  AT_DISPATCH_FLOATING_TYPES(rows.scalar_type(), "keep_largest", [&] {
    const auto* input = rows.const_data_ptr<scalar_t>();
    auto* output = result.data_ptr<scalar_t>();
    for_each_block(rows.size(0), kBlockRows, [&](const Block& block, int /*worker*/) {
      std::vector<std::pair<scalar_t, int64_t>> kept;
      for (int64_t i = block.begin; i < block.end; ++i)
        copy_largest(input + i * columns, columns, count, output + i * columns, kept);
    });
  });
  return result.to(matrix.options());
}

}  // namespace ds2p::internal
