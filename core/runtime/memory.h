/// Refusing work that cannot fit in memory, before any is set aside.
#pragma once

#include <string_view>
#include <vector>

namespace ds2p::internal {

struct MemoryNeed {
  double bytes;
  std::string_view use;     ///< What it holds, as in "the dictionaries".
  std::string_view remedy;  ///< As in "lower --atoms".
};

/// The bytes that this process can still get: the least that the machine, its control group and its own limits allow.
[[nodiscard]] double available_memory();

/// The same if nothing were in use, and without swap. It does not change from run to run.
[[nodiscard]] double total_memory();

/// Refuses `needs` that together pass that, with the remedy for the largest.
void require_memory(const std::vector<MemoryNeed>& needs);

}  // namespace ds2p::internal
