#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace ds2p {

/// The sole right to write to a folder, for as long as this or a copy lives. It ends with the process, however that
/// ends, so it is never stale.
class FolderClaim {
 public:
  /// Makes the folder. Refuses one that cannot be written, that another run has claimed, or that holds one of `files`.
  FolderClaim(const std::filesystem::path& folder, const std::vector<std::string>& files);

 private:
  std::shared_ptr<const int> descriptor_;
};

}  // namespace ds2p
