#pragma once

#include <string_view>

#include <ds2p/core/source.h>

namespace ds2p::internal {

struct Survey {
  Source nonzero;  ///< The rows that are not all zero. The others say nothing about atoms, and would distort averages.
  double scale;    ///< Their rms norm.
  at::Tensor zeros;  ///< [m] int64: the other rows, in ascending order.
};

/// One pass over `data` [n, features]. Refuses NaN, infinities, and data with no non-zero row; `name` says whose.
[[nodiscard]] Survey survey(const Source& data, std::string_view name = "the data");

/// `data` without the rows that `excluded` [m] int64 names in ascending order. Memory follows m, not the data.
[[nodiscard]] Source without_rows(const Source& data, const at::Tensor& excluded);
/// From rows [n] int64 of that to the same rows of `data`.
[[nodiscard]] std::function<at::Tensor(const at::Tensor&)> row_places(const at::Tensor& excluded);

}  // namespace ds2p::internal
