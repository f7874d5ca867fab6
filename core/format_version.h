#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <ds2p/core/error.h>

namespace ds2p {

/// Refuses a file whose format version, as `found` there, is not the one that this ds2p reads. Call it before reading
/// anything else, which a newer format may lay out differently.
inline void check_format_version(std::string_view found, int64_t known) {
  require(found == std::to_string(known), "it has format version {}, and this ds2p reads version {}: upgrade ds2p",
          found, known);
}

}  // namespace ds2p
