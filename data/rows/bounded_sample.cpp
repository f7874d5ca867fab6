#include <ds2p/data/rows/bounded_sample.h>

#include <algorithm>

namespace ds2p::internal {

int64_t bounded_rows(int64_t features, int64_t atoms, int64_t sparsity) {
  constexpr int64_t kUses = 50;
  constexpr int64_t kLeastRows = 8192;
  constexpr int64_t kMostValues = int64_t{1} << 25;
  const int64_t wanted = std::max(kUses * atoms / sparsity, kLeastRows);
  return std::min(wanted, std::max<int64_t>(kMostValues / features, 1));
}

Source bounded_sample(const Source& samples, int64_t atoms, int64_t sparsity, int64_t seed) {
  const int64_t rows = bounded_rows(samples.features(), atoms, sparsity);
  Source picked = samples.size() <= rows ? samples : samples.sample(rows, Random(seed, "bounded sample"));
  if (picked.is_sparse()) return picked;
  return Source(picked.gathered()).divided(picked.division());
}

}  // namespace ds2p::internal
