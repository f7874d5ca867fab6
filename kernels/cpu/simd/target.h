#pragma once

#include <string_view>

namespace ds2p::internal::cpu {

/// The instruction set that the kernels use on this machine, such as "AVX2".
[[nodiscard]] std::string_view simd_target();

}  // namespace ds2p::internal::cpu
