#include <ds2p/kernels/cpu/simd/target.h>

#include <hwy/targets.h>

namespace ds2p::internal::cpu {

std::string_view simd_target() { return hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()); }

}  // namespace ds2p::internal::cpu
