#pragma once

#include <string>
#include <vector>

#include <ds2p/experiments/config/config.h>
#include <ds2p/experiments/sweep/sweep_report.h>

namespace ds2p::internal {

/// The cells of a sweep: its cases, times its grid, times the config's learners if it lists any.
struct Grid {
  /// Refuses unknown keys, values of the wrong type and keys that a flag also sets.
  explicit Grid(const Request& request);

  SweepOptions options;
  std::optional<std::filesystem::path> file;  ///< Of the config.
  std::vector<RunConfig> configs;             ///< One a cell.
  SweepResults results;                       ///< With no outcomes yet.
};

}  // namespace ds2p::internal
