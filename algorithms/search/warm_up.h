/// Learning from fresh mini-batches, for problems that one bounded sample says too little about.
#pragma once

#include <memory>

#include <ds2p/algorithms/alternation/alternation.h>

namespace ds2p::internal {

/// Batches and a stopping rule for an alternation with the online update, for the atoms of `layer` and so many
/// `samples`.
[[nodiscard]] AlternationOptions streaming_options(const Layer& layer, int64_t samples, const CodeBudget& budget);

/// Whether a search for `atoms` of `data` should follow a warm-up. It must leave samples unread, and be large, or with
/// no `warm` start look for long codes or leave half of them unread. A sparsity of 0 is yet to be estimated.
[[nodiscard]] bool needs_warm_up(const Source& data, int64_t atoms, int64_t sparsity, bool warm);

/// Such an alternation from `start`. It ends once the data shows itself to be sparse, where the
/// search does better, or once its gains are slow. A `warm` start goes on with OMP to the budget, so it only improves.
/// If the `given` budget has no sparsity, its codes are as long as pays.
[[nodiscard]] std::unique_ptr<LayerLearner> warm_up(const Layer& start, const Source& data, const CodeBudget& given,
                                                    bool warm);

}  // namespace ds2p::internal
