/// One writer to a folder.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include <ds2p/core/storage/files.h>

namespace ds2p::internal {

/// The sole right to write to a folder, for as long as this lives. It ends with the process, however that ends, so it
/// is never stale. It is held on a file that is open for writing, since NFS keeps other locks to one machine.
class FolderLock {
 public:
  /// Makes the folder, which goes again if it stays empty. Refuses one that another process has locked.
  explicit FolderLock(const std::filesystem::path& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

  /// The same refusal, with nothing made.
  static void check_free(const std::filesystem::path& folder);

 private:
  std::vector<std::filesystem::path> made_;
  std::optional<Descriptor> descriptor_;
  std::optional<TransientFile> file_;
};

}  // namespace ds2p::internal
