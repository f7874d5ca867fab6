#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>

#include <ds2p/core/storage/files.h>

namespace ds2p::internal::test {

/// A folder that lasts as long as this object.
class Scratch {
 public:
  Scratch() {
    std::string name = std::filesystem::temp_directory_path() / "ds2p-test-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make a temporary folder");
    folder_ = name;
  }
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] std::string operator/(const std::string& name) const { return folder_ / name; }

  /// Writes a file and returns its path.
  std::string put(const std::string& name, const std::string& contents) const {  // NOLINT(modernize-use-nodiscard)
    write_file(folder_ / name, contents);
    return *this / name;
  }

 private:
  std::filesystem::path folder_;
};

/// A path under tests/fixtures/.
inline std::string fixture(const std::string& path) { return DS2P_SOURCE_FOLDER "/tests/fixtures/" + path; }

inline std::string contents_of(const std::filesystem::path& path) { return read_file(path, 1 << 26); }

/// Every entry under `folder`, with each file's bytes.
inline std::map<std::string, std::string> snapshot(const std::filesystem::path& folder) {
  std::map<std::string, std::string> entries;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder))
    entries[entry.path().lexically_relative(folder)] = entry.is_regular_file() ? contents_of(entry) : "";
  return entries;
}

/// Flips a bit of the byte so far from the end of a file, in place.
inline void damage(const std::filesystem::path& path, size_t from_end) {
  std::string bytes = contents_of(path);
  bytes.at(bytes.size() - from_end) ^= 1;
  std::ofstream(path, std::ios::binary) << bytes;
}

}  // namespace ds2p::internal::test
