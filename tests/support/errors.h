#pragma once

#include <gmock/gmock.h>

#include <ds2p/core/error.h>

namespace ds2p::internal::test {

/// Matches a callable that throws an InputError whose message holds all these parts.
template <typename... Parts>
auto refuses(const Parts&... parts) {
  return testing::ThrowsMessage<InputError>(testing::AllOf(testing::HasSubstr(parts)...));
}

}  // namespace ds2p::internal::test
