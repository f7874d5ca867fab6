/// Finds the atoms of one layer from far away. It alternates codes and least squares like MOD, but shakes and repairs
/// the dictionary as it goes, and keeps the best that it has seen. docs/methods.md explains the rules.
#pragma once

#include <cstdint>
#include <memory>

#include <ds2p/algorithms/alternation/layer_learner.h>
#include <ds2p/algorithms/coding/coding.h>

namespace ds2p::internal {

struct SearchOptions {
  CodeBudget budget;  ///< A sparsity of 0 is estimated, and reported as that of the encoder's OMP.
  bool warm = false;  ///< The start is worth keeping: do not shake it, and repair it with caution.
  int64_t seed = 0;
  /// The start has been fitted to far more samples than the search sees. The search leaves it alone, unless the
  /// data is sparse.
  bool warmed_up = false;
  std::optional<double> explain = std::nullopt;  ///< What an estimated sparsity is to explain of the variance.
  bool nonnegative_atoms = false;
  bool leaves_hierarchy =
      false;  ///< It ends soon after the atoms show absorption, since a `hierarchy_learner` follows.
  /// Whether to learn an offset, which is then the model's preprocessing. Left out, only if one stands out.
  std::optional<bool> offset = false;
};

/// `start` is [atoms, features]. The learner works on a bounded sample of its data.
[[nodiscard]] std::unique_ptr<LayerLearner> atom_search(const at::Tensor& start, const SearchOptions& options);

}  // namespace ds2p::internal
