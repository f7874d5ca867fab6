#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <ostream>
#include <set>
#include <string>
#include <string_view>

namespace ds2p::internal {

/// The size of a regular file. Refuses anything else, with the cause.
int64_t size_of_file(const std::filesystem::path& path);

/// A whole file. Refuses one above `max_bytes` without reading it.
[[nodiscard]] std::string read_file(const std::filesystem::path& path, int64_t max_bytes);

/// The extension in lower case, with its dot.
[[nodiscard]] std::string extension_of(const std::filesystem::path& path);

/// Where a write to `path` lands: the end of its symbolic links, whether or not there is a file yet.
[[nodiscard]] std::filesystem::path followed(const std::filesystem::path& path);

/// Has `write` fill the empty file that it is given, then moves that into place, so that `path` is always either the
/// old file or the whole new one. Follows links, keeps the old file's permissions, and makes missing folders.
void replace_file(const std::filesystem::path& path, const std::function<void(const std::filesystem::path&)>& write);

/// How many files this process has put in place.
[[nodiscard]] int64_t files_written();

/// A file that goes when this object does, or when a signal ends the process and its handler calls `remove_all`.
class TransientFile {
 public:
  explicit TransientFile(std::filesystem::path path);
  ~TransientFile();
  TransientFile(const TransientFile&) = delete;
  TransientFile& operator=(const TransientFile&) = delete;

  [[nodiscard]] const char* name() const { return path_.c_str(); }
  static void remove_all() noexcept;

 private:
  std::filesystem::path path_;
};

/// Closes a file descriptor, unless it is negative.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

/// Removes what `replace_file` left in `folder` when it was killed, as it can on a file system with no nameless files.
/// No other process may be writing to the files of those `names`.
void remove_leftovers(const std::filesystem::path& folder, const std::set<std::string>& names);

/// `replace_file` through a stream.
void write_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace ds2p::internal
