/// Matchers and seeded inputs for tests.
#pragma once

#include <cstdint>

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>
#include <gmock/gmock.h>

namespace at {

// Keeps a failure's message short.
inline void PrintTo(const Tensor& tensor, std::ostream* stream) { *stream << tensor.toString() << tensor.sizes(); }

}  // namespace at

namespace ds2p::internal::test {

/// The largest difference, relative to the largest expected entry.
inline double relative_gap(const at::Tensor& actual, const at::Tensor& expected) {
  if (expected.numel() == 0) return 0;
  const auto gap = (actual.to(at::kDouble) - expected.to(at::kDouble)).abs().max().item<double>();
  return gap == 0 ? 0 : gap / expected.abs().max().item<double>();
}

MATCHER_P2(TensorNear, expected, tolerance, "is within " + ::testing::PrintToString(tolerance) + " of a tensor") {
  if (arg.sizes() != expected.sizes()) {
    *result_listener << "has shape " << arg.sizes() << ", not " << expected.sizes();
    return false;
  }
  const double gap = relative_gap(arg, expected);
  *result_listener << "differs by " << gap << " of the largest entry";
  return gap <= tolerance;
}

inline auto tensor_eq(const at::Tensor& expected) { return TensorNear(expected, 0.0); }

inline at::Tensor gaussian(at::IntArrayRef shape, uint64_t seed, at::ScalarType dtype = at::kDouble) {
  return at::randn(shape, at::detail::createCPUGenerator(seed), at::kDouble).to(dtype);
}

inline at::Tensor unit_atoms(int64_t atoms, int64_t features, uint64_t seed, at::ScalarType dtype = at::kDouble) {
  const at::Tensor rows = gaussian({atoms, features}, seed);
  return (rows / rows.norm(2, 1, true)).to(dtype);
}

/// Calls `compute` with LibTorch set to so many threads.
template <typename Compute>
auto with_threads(int threads, const Compute& compute) {
  const int saved = at::get_num_threads();
  at::set_num_threads(threads);
  auto result = compute();
  at::set_num_threads(saved);
  return result;
}

}  // namespace ds2p::internal::test
