#pragma once

#include <ds2p/core/options_json.h>

namespace ds2p {

/// The JSON Schema of a config file, for editors.
[[nodiscard]] Json config_schema();

}  // namespace ds2p
