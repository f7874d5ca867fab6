/// Deep factorisation by one single-layer run a layer (Ba, "Deeply-Sparse Signal rePresentations", Algorithms 2 and 3).
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include <ds2p/algorithms/alternation/alternation.h>
#include <ds2p/core/model.h>

namespace ds2p::internal {

/// What one stage of a pipeline is to learn.
struct Stage {
  at::Tensor start;  ///< [atoms, features]
  CodeBudget budget;
  AlternationOptions atoms = {};  ///< What its atoms may hold.
  bool factors_atoms = false;     ///< Its samples are the atoms of the stage before, and its codes will be a layer.
};

struct PipelineOptions {
  std::function<std::unique_ptr<LayerLearner>(const Stage&)> make;
  int64_t stages = 1;
  int64_t seed = 0;
};

/// Learns the whole product from the data, then treats its atoms as samples: their codes are layer 1, and their
/// dictionary is the product of the rest. And so on outward. A sparsity of 0 is left to the stage's learner.
/// `start` has the full `shape`, or is empty, and then each stage starts from its own samples.
[[nodiscard]] std::unique_ptr<Learner> forward_pipeline(const Shape& shape, Dictionaries start,
                                                        PipelineOptions options);

/// Learns the outermost layer from the data, then the next from the data's codes. And so on inward.
[[nodiscard]] std::unique_ptr<Learner> backward_pipeline(const Shape& shape, Dictionaries start,
                                                         PipelineOptions options);

}  // namespace ds2p::internal
