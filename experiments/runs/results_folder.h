/// The folder into which a training command writes.
#pragma once

#include <string>
#include <vector>

#include <ds2p/core/runtime/team.h>
#include <ds2p/io/results/outputs.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {

inline constexpr const char* kTrialsFolder = "trials";
inline constexpr const char* kBestFile = "best.json";

struct Destination {
  std::filesystem::path folder;
  bool overwrite = false;
  bool resume = false;
  /// Its processes divide the data. Only the leader writes, and the others' runs have no trace and no scores.
  TeamPointer team = nullptr;
  Note note = nullptr;  ///< Hears what was read, before any work.

  [[nodiscard]] Destination inside(const std::filesystem::path& inner) const {
    return {folder / inner, overwrite, resume, team, note};
  }
  [[nodiscard]] Existing existing() const;
};

/// A `FolderPlan` that knows what other runs, comparisons and sweeps leave, and that only a team's leader acts on.
class ResultsFolder {
 public:
  /// Checks the plan.
  ResultsFolder(const Destination& out, Paths files, Paths inputs);
  void fill(const std::function<void()>& write) const;

  /// Records that these folders in it belong to this comparison, so that overwriting it may remove them. When
  /// overwriting, also sees to it that none resumes from the earlier run.
  void list_parts(const std::vector<std::string>& names) const;

 private:
  bool leads_;
  FolderPlan plan_;
};

/// The trials that a sweep has left in `folder`, relative to it.
[[nodiscard]] Paths trial_files(const std::filesystem::path& folder);

}  // namespace ds2p::internal
