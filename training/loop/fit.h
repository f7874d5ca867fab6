/// The one loop that drives every learner. It owns batches, limits, time and interruption.
#pragma once

#include <cstdint>
#include <string_view>

#include <ds2p/core/learning/learner.h>
#include <ds2p/core/runtime/stopwatch.h>
#include <ds2p/core/storage/state.h>

namespace ds2p::internal {

/// Runs `learner` on `data`, whose rms norm is 1. `seed` shuffles mini-batches. `clock` may already have counted the
/// making of the learner.
Summary fit(Learner& learner, const Source& data, const Limits& limits, int64_t seed, const Watch& watch = {},
            Stopwatch clock = {});

}  // namespace ds2p::internal
