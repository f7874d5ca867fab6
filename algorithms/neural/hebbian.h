/// The Hebbian rules of Arora, Ge, Ma and Moitra ("Simple, efficient, and neural algorithms for sparse coding").
/// Codes are the correlations y·Dᵀ that pass a threshold, and D += η·mean[sgn(x)ᵀ(y − xD)]. That levels off at a bias.
/// The unbiased rule removes it: for atom j, it decodes with every other atom projected off d_j.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/core/learning/learner.h>

namespace ds2p::internal {

enum class HebbianRule : uint8_t { kSimple, kUnbiased };

/// `start` is [atoms, features]. The threshold and the rate follow from the data, and so does a `batch_size` left out.
[[nodiscard]] std::unique_ptr<Learner> hebbian_learner(const at::Tensor& start, HebbianRule rule,
                                                       const CodeBudget& budget, std::optional<int64_t> batch_size);

}  // namespace ds2p::internal
