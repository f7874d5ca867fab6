#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace ds2p::internal::cpu {

/// Asks for huge pages behind memory not yet touched, which spares a large matrix most page faults and TLB misses.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef __linux__
  constexpr size_t kHugePage = size_t{2} << 20U;
  const size_t lead = -reinterpret_cast<uintptr_t>(memory) % kHugePage;
  if (bytes < lead + kHugePage) return;
  madvise(static_cast<char*>(memory) + lead, (bytes - lead) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace ds2p::internal::cpu
