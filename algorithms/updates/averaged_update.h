#pragma once

#include <memory>

#include <ds2p/algorithms/updates/updates.h>

namespace ds2p::internal {

/// The online update for data with no true atoms, on which alternation sticks in the first minimum that it meets. The
/// atoms overshoot each batch's best, and so keep wandering. Its layer is their recent mean, which fits new samples
/// better than any one step does (Polyak and Juditsky).
[[nodiscard]] std::unique_ptr<UpdateStep> averaged_update();

}  // namespace ds2p::internal
