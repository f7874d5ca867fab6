#pragma once

#include <filesystem>
#include <map>
#include <string>

#include <ds2p/core/progress.h>

namespace ds2p {

struct SavedCheckpoint {
  Checkpoint stages;
  std::map<std::string, std::string> notes = {};  ///< The caller's own, such as what the run was given.
  int64_t version = 0;                            ///< Of the format that it was loaded from.
};

/// Writes a safetensors file, atomically.
void save_checkpoint(const std::filesystem::path& path, const SavedCheckpoint& checkpoint);
/// Refuses a file that is damaged, or of a newer format.
[[nodiscard]] SavedCheckpoint load_checkpoint(const std::filesystem::path& path);

}  // namespace ds2p
