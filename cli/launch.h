/// Joining the other processes that mpirun or srun started. MPI is in a module that only they load.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <ds2p/core/runtime/team.h>

namespace ds2p::internal {

class LaunchedTeam : public Team {
 public:
  /// How many of the processes are on this machine.
  [[nodiscard]] virtual int64_t neighbours() const = 0;
  /// With a `status` of 0, waits for the others. With any other, ends them all.
  virtual void leave(int status) const = 0;
};

/// Null if no launcher started this process, or only this one, or if the processes were given different jobs. Each then
/// runs alone.
[[nodiscard]] std::shared_ptr<const LaunchedTeam> join_launched_team(const std::vector<std::string>& arguments);

}  // namespace ds2p::internal

/// The module's entry: starts MPI. The team lasts as long as the process.
extern "C" const ds2p::internal::LaunchedTeam* ds2p_start_mpi();
