/// Features that fire only with a parent. The sum of the two is then a sparser atom than the child, so every sparse
/// learner finds the sum: the child has absorbed its parent. The parent still shows in small entries, which make up for
/// the two's changing ratio. The data leaves a child free to lean along its parents, and this takes it to be
/// orthogonal.
#pragma once

#include <memory>

#include <ds2p/algorithms/alternation/layer_learner.h>
#include <ds2p/algorithms/coding/coding.h>

namespace ds2p::internal {

/// Whether `samples` are all but explained by short codes over the unit atoms `dictionary` [atoms, features], of which
/// many have absorbed a parent.
[[nodiscard]] bool shows_absorption(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget);

/// Takes the parents out of those atoms. Its encoder gives each code the entries that stand out, however many they are.
[[nodiscard]] std::unique_ptr<LayerLearner> hierarchy_learner(const at::Tensor& dictionary, const CodeBudget& budget);

}  // namespace ds2p::internal
