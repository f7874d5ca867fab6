#pragma once

#include <cstdint>

#include <ds2p/core/source.h>

namespace ds2p::internal {

/// Rows that use each of `atoms` often enough to judge it, if memory allows.
[[nodiscard]] int64_t bounded_rows(int64_t features, int64_t atoms, int64_t sparsity);

/// All of `samples`, or so many at random, in memory.
[[nodiscard]] Source bounded_sample(const Source& samples, int64_t atoms, int64_t sparsity, int64_t seed);

}  // namespace ds2p::internal
