#pragma once

#include <cstdint>

namespace ds2p::test {

/// An address of the mock device is a real one with this bit set, which is not mapped.
inline constexpr uintptr_t kMockBit = uintptr_t{1} << 54U;

/// No size or number in a kernel's job has such bits.
constexpr bool is_mock_address(uintptr_t word) { return word >> 48U == kMockBit >> 48U; }

}  // namespace ds2p::test
