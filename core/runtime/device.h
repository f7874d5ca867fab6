#pragma once

#include <string>

#include <c10/core/Device.h>

namespace ds2p::internal {

/// The device that LibTorch calls `name`. Refuses one that cannot compute here, and says what is missing.
c10::Device find_device(const std::string& name);

}  // namespace ds2p::internal
