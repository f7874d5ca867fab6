/// Learning from fresh mini-batches, for problems that one bounded sample says too little about.
#pragma once

#include <memory>

#include <ds2p/algorithms/alternation/alternation.h>

namespace ds2p::internal {

/// Batches and a stopping rule for an alternation with the online update, over so many `atoms`.
[[nodiscard]] AlternationOptions streaming_options(int64_t atoms, const CodeBudget& budget);

/// Whether a search for `atoms` of `data` should follow a warm-up: it would leave samples unread, and it is large, or
/// looks for long codes with no `warm` start.
[[nodiscard]] bool needs_warm_up(const Source& data, int64_t atoms, int64_t sparsity, bool warm);

/// Such an alternation from `start` [atoms, features]. It ends once the data shows itself to be sparse, where the
/// search does better, or once its gains are slow. A `warm` start goes on with OMP to the budget, so it only improves.
[[nodiscard]] std::unique_ptr<LayerLearner> warm_up(const at::Tensor& start, const Source& data,
                                                    const CodeBudget& budget, bool warm);

}  // namespace ds2p::internal
