#pragma once

#include <ds2p/algorithms/coding/coding.h>

namespace ds2p::internal {

/// Olshausen and Field's inference: descends from zero to a minimum of ½‖y − xD‖² + λσ·Σ log(1 + x²/σ²), with
/// σ = `cauchy_width(lambda)`. The penalty's steepest slope is λ, like the lasso's, but it lets large entries go free.
/// dictionary [atoms, features], signals [n, features] -> dense codes [n, atoms]. `step` is at most 1/‖D‖₂².
[[nodiscard]] at::Tensor cauchy_codes(const at::Tensor& dictionary, const at::Tensor& signals, double lambda,
                                      double step, bool nonnegative, int64_t iterations = 60);

[[nodiscard]] inline double cauchy_width(double lambda) { return lambda / 4; }

}  // namespace ds2p::internal
