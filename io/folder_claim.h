#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace ds2p {

/// What becomes of the files that an earlier run left in a folder.
enum class Existing : uint8_t { kRefuse, kOverwrite, kResume };

/// The sole right to write to a folder, for as long as this or a copy lives. It ends with the process, however that
/// ends, so it is never stale.
class FolderClaim {
 public:
  /// Makes the folder. Refuses one that cannot be written or that another run has claimed, and with `kRefuse` one that
  /// holds any of `files`. The message offers --resume if the job is `resumable`.
  FolderClaim(const std::filesystem::path& folder, const std::vector<std::string>& files, Existing existing,
              bool resumable = true);

 private:
  std::shared_ptr<const int> descriptor_;
};

}  // namespace ds2p
