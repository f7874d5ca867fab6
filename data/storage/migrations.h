#pragma once

#include <ds2p/core/progress.h>

namespace ds2p::internal {

/// A stage's state as that format `version` saved it, in today's terms. A member that was added since then needs no
/// step here.
[[nodiscard]] NamedTensors migrated(NamedTensors stage, int64_t version);

}  // namespace ds2p::internal
