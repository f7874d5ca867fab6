#pragma once

#include <ds2p/core/text/options_json.h>

namespace ds2p::internal {

/// The JSON Schema of a config file, for editors.
[[nodiscard]] Json config_schema();

}  // namespace ds2p::internal
