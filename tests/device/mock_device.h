#pragma once

#include <cstdint>

namespace ds2p::internal::test {

/// How often so far a GPU would have had to finish its work for the host: to copy from it, to read a value, or to
/// learn the size of a result.
[[nodiscard]] int64_t waits_for_the_mock();

}  // namespace ds2p::internal::test
