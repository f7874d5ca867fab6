/// Seeded random tensors.
#pragma once

#include <string_view>

#include <ATen/core/Tensor.h>

#include <ds2p/core/random.h>

namespace ds2p::internal {

/// Standard normal rows [n, columns] float64, each from the stream that its entry of `indices` [n] int64 names.
[[nodiscard]] at::Tensor normal_rows(const at::Tensor& indices, int64_t columns, int64_t seed,
                                     std::string_view purpose);

/// 0 … count − 1 in random order: [count] int64.
[[nodiscard]] at::Tensor permutation(int64_t count, Random random);

/// As many Gaussian mixtures of the directions of `rows` [n, features]: signals with their covariance and no sparsity.
[[nodiscard]] at::Tensor dense_mixtures(const at::Tensor& rows);

}  // namespace ds2p::internal
