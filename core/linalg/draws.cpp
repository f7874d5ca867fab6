#include <ds2p/core/linalg/draws.h>

#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/parallel.h>

namespace ds2p::internal {

at::Tensor normal_rows(const at::Tensor& indices, int64_t columns, int64_t seed, std::string_view purpose) {
  const at::Tensor rows = at::empty({indices.size(0), columns}, at::kDouble);
  auto values = rows.accessor<double, 2>();
  const auto streams = indices.accessor<int64_t, 1>();
  constexpr int64_t kBlockRows = 64;
  for_each_block(streams.size(0), kBlockRows, [&](const Block& block, int /*worker*/) {
    for (int64_t i = block.begin; i < block.end; ++i) {
      Random random(seed, purpose, streams[i]);
      for (int64_t j = 0; j < columns; ++j) values[i][j] = random.normal();
    }
  });
  return rows;
}

at::Tensor permutation(int64_t count, Random random) {
  const at::Tensor order = at::arange(count);
  auto* values = order.data_ptr<int64_t>();
  for (int64_t i = count - 1; i > 0; --i) std::swap(values[i], values[random.below(i + 1)]);
  return order;
}

at::Tensor dense_mixtures(const at::Tensor& rows) {
  return normal_rows(at::arange(rows.size(0)), rows.size(0), 0, "mixtures").to(rows.dtype()).mm(unit_rows(rows));
}

}  // namespace ds2p::internal
