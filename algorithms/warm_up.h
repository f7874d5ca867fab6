/// Learning from fresh mini-batches with OMP, for problems that one bounded sample says too little about.
#pragma once

#include <memory>

#include <ds2p/algorithms/alternation.h>

namespace ds2p {

/// Batches and a stopping rule for an alternation of OMP and the online update, over so many `atoms`.
[[nodiscard]] AlternationOptions streaming_options(int64_t atoms, const CodeBudget& budget);

/// Whether a search for `atoms` of `data` should follow a warm-up: it is large, and would leave samples unread.
[[nodiscard]] bool needs_warm_up(const Source& data, int64_t atoms, int64_t sparsity);

/// Such an alternation from `start` [atoms, features]. It ends once the data shows itself to be sparse, where the
/// search does better, or once its gains are slow.
[[nodiscard]] std::unique_ptr<LayerLearner> warm_up(const at::Tensor& start, const CodeBudget& budget);

}  // namespace ds2p
