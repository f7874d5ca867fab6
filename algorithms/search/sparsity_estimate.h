#pragma once

#include <cstdint>

#include <ds2p/algorithms/coding/coding.h>

namespace ds2p::internal {

/// The length of greedy codes, up to `most`, past which the residual stops falling steeply. Its fall is taken beyond
/// that for dense mixtures of the `samples`, which have the same covariance and no sparsity.
[[nodiscard]] int64_t estimate_sparsity(const at::Tensor& dictionary, const Source& samples, int64_t most,
                                        bool nonnegative);

struct SparsityTrial {
  double residual;  ///< The median share of a sample that the budget leaves.
  /// Whether that is next to nothing, or stops falling at the budget. That of natural data falls evenly, however small.
  bool sparse;

  [[nodiscard]] bool is_close() const { return residual < 0.2; }
};

/// What the unit atoms `dictionary` show of a few hundred of `samples`.
[[nodiscard]] SparsityTrial try_sparsity(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget);

}  // namespace ds2p::internal
