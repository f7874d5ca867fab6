#pragma once

#include <string>

#include <ds2p/core/runtime/team.h>
#include <ds2p/core/source.h>

namespace ds2p::internal {

/// Refuses a team whose processes have other `settings`, or other `data` as far as its size and a few rows show. One
/// path can name another file on each machine.
void check_same_job(const TeamPointer& team, const std::string& settings, const Source& data);

}  // namespace ds2p::internal
