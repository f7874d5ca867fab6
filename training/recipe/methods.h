/// The learner behind each `Method`.
#pragma once

#include <cstdint>
#include <memory>

#include <ds2p/core/learning/learner.h>
#include <ds2p/training/learn_options.h>

namespace ds2p::internal {

[[nodiscard]] bool is_pipeline(Method method);
/// Whether the method takes parents out of their children, if the data has a hierarchy.
[[nodiscard]] bool may_undo_absorption(const LearnOptions& options);
/// Whether `auto` is to find non-negative factors whose codes may use every atom.
[[nodiscard]] bool is_plain_nmf(const LearnOptions& options);
[[nodiscard]] int64_t stages_of(const LearnOptions& options);

/// `options` are resolved and have a sparsity, and `data` has been divided by `scale`. `start` has unit atoms of the
/// type to compute in; for a pipeline it may be empty.
[[nodiscard]] std::unique_ptr<Learner> method_learner(const LearnOptions& options, const Source& data, double scale,
                                                      Dictionaries start);

}  // namespace ds2p::internal
