/// A run's checkpoint in its folder, with what it takes to tell that a resumed run is the same one.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <ds2p/data/checkpoint_file.h>
#include <ds2p/experiments/runs/run_inputs.h>
#include <ds2p/io/results/run_folder.h>

namespace ds2p::internal {

class RunCheckpoints {
 public:
  /// With `resume`, reads the folder's checkpoint if it has one, and refuses a `config` that differs from that run's in
  /// more than its paths or larger limits. A sparsity that only the checkpoint gives goes into `config`.
  RunCheckpoints(const std::filesystem::path& folder, RunConfig& config, bool resume);

  /// Refuses data or a start that differs from the checkpoint's.
  void set_inputs(const LoadedProblem& problem);

  /// What the run goes on from: empty if it begins afresh.
  [[nodiscard]] const Checkpoint& stages() const { return resumed_.stages; }
  [[nodiscard]] std::vector<TracePoint> trace() const;

  void save(const Checkpoint& stages, const std::vector<TracePoint>& trace) const;

 private:
  std::filesystem::path path_;
  std::map<std::string, std::string> notes_;
  SavedCheckpoint resumed_;
};

/// Empties the checkpoint in `folder`, if there is one, so that resuming begins afresh.
void forget_progress(const std::filesystem::path& folder);

/// The resolved config of the run whose checkpoint is in `folder`, if there is one.
[[nodiscard]] std::optional<RunConfig> checkpointed_config(const std::filesystem::path& folder);

}  // namespace ds2p::internal
