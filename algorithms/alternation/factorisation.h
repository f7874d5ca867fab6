/// Non-negative matrix factorisation: minimise ‖Y − XD‖² over X ≥ 0 and D ≥ 0, with codes that may use every atom.
/// Each factor in turn takes sweeps of coordinate descent, and both are carried on by momentum (after Ang and Gillis,
/// "Accelerating nonnegative matrix factorization algorithms using extrapolation").
#pragma once

#include <cstdint>
#include <memory>

#include <ds2p/algorithms/alternation/layer_learner.h>

namespace ds2p::internal {

/// `start` is [atoms, features]. It begins on a few of the samples, and takes more whenever those are used up.
[[nodiscard]] std::unique_ptr<LayerLearner> nonnegative_factorisation(const at::Tensor& start, int64_t seed);

}  // namespace ds2p::internal
