/// The one place that decides what a command may replace. That is never a file that it reads. In a folder, it is only
/// what ds2p wrote there, when resuming, or any file in the way, when told to overwrite.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

namespace ds2p::internal {

using Paths = std::vector<std::filesystem::path>;

/// What becomes of the files that are already in a folder.
enum class Existing : uint8_t { kRefuse, kOverwrite, kResume };

/// For a single file, which the user named, and so may replace any but the command's `inputs`.
void check_output_file(const std::filesystem::path& file, const Paths& inputs);

/// All that a command will do to a folder.
struct FolderPlan {
  std::filesystem::path folder;
  Paths files;  ///< That it may write, relative to the folder.
  Paths inputs;
  Existing existing = Existing::kRefuse;
  bool resumable = false;  ///< Whether a refusal offers --resume.
  Paths earlier = {};      ///< What else an earlier run may have left, relative to the folder.

  /// Refuses a plan that cannot be carried out, and changes nothing.
  void check() const;
  /// Checks again under the folder's lock, and calls `write`. After overwriting, removes those files of the earlier run
  /// that `write` did not replace, so that the folder holds one run's.
  void carry_out(const std::function<void()>& write) const;

 private:
  void check_files() const;
};

}  // namespace ds2p::internal
