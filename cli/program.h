#pragma once

#include <ostream>
#include <string>
#include <vector>

#include <ds2p/core/runtime/team.h>

namespace ds2p::internal {

/// The ds2p program. Results go to `out`, progress and messages to `messages`. Returns the exit status: 0 done,
/// 2 bad input or usage, 1 any other failure, 130 interrupted. Every process of a `team` makes the same call.
int run_program(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& messages,
                const TeamPointer& team = nullptr);

}  // namespace ds2p::internal
