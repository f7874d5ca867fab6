#pragma once

#include <optional>

#include <ds2p/analysis/diagnosis.h>

namespace ds2p::internal {

/// One pass over finite `data` [n, features].
[[nodiscard]] std::optional<Standout> find_standout(const Source& data);

}  // namespace ds2p::internal
