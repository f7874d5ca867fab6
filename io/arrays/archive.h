/// Files that hold arrays by name. Those within groups are named "group/array".
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <ds2p/io/file_array.h>

namespace ds2p::internal {

struct Archive {
  struct Entry {
    std::vector<int64_t> shape;
    std::function<FileArray()> read;
  };

  std::map<std::string, Entry> entries;
  /// The one that the format makes the data, if it does.
  std::string main = {};
};

/// How far the bytes that a file claims may pass its own size. Deflate cannot do better.
inline constexpr int64_t kMaxCompression = 1032;

[[nodiscard]] Archive open_archive(const std::filesystem::path& file);

/// The array that `path` names as in "data.npz:train", or else the file's only matrix.
[[nodiscard]] FileArray read_archived(const std::filesystem::path& path);

}  // namespace ds2p::internal
