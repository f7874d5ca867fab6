#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <ds2p/core/error.h>

namespace ds2p::internal {

/// Refuses a file whose format version, as `found` there, is not from 1 to `newest`. Call it before reading anything
/// else, which a newer format may lay out differently.
inline void check_format_version(std::string_view found, int64_t newest) {
  for (int64_t version = 1; version <= newest; ++version) {
    if (found == std::to_string(version)) return;
  }
  refuse("it has format version {}, and this ds2p reads up to version {}: upgrade ds2p", found, newest);
}

}  // namespace ds2p::internal
