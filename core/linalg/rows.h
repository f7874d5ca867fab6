/// Helpers on the rows of a matrix.
#pragma once

#include <limits>
#include <string_view>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// Refuses a matrix that holds NaN or an infinity, naming the place. `first_row` is the number of its first row.
void check_finite(const at::Tensor& matrix, std::string_view name, int64_t first_row = 0);

/// The residual that rounding alone leaves of a sparse signal of unit norm, in float32 or float64.
[[nodiscard]] inline double rounding_level(at::ScalarType dtype) {
  return 2 * (dtype == at::kDouble ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon());
}

/// The rows of `matrix` at unit norm. A zero row stays zero.
[[nodiscard]] at::Tensor unit_rows(const at::Tensor& matrix);

/// `matrix` with all but the `count` largest magnitudes of each row set to zero. Of equals, the CPU keeps the first.
[[nodiscard]] at::Tensor keep_largest(const at::Tensor& matrix, int64_t count);

/// The norm of each row, or 1 for a zero one: [n, 1].
[[nodiscard]] at::Tensor row_divisors(const at::Tensor& matrix);

}  // namespace ds2p::internal
