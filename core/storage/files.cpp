#include <ds2p/core/storage/files.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <string>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ds2p/core/error.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path) {
  throw std::system_error(errno, std::generic_category(), fmt::format("cannot write {}", path.string()));
}

constexpr mode_t kNewFileMode = 0666;
constexpr size_t kMaxNameBytes = 200;  // Leaves room for a temporary's prefix.

// A signal handler can take no lock, so each name has a slot of its own.
std::array<std::atomic<const char*>, 16> transient_names{};

std::atomic<int64_t> written = 0;

void swap_transient(const char* before, const char* now) {
  for (std::atomic<const char*>& slot : transient_names) {
    const char* expected = before;
    if (slot.compare_exchange_strong(expected, now)) return;
  }
}

std::string name_of_descriptor(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

// A file with no name leaves nothing behind, however the process ends. Negative where there are none.
int open_nameless([[maybe_unused]] const fs::path& folder) {
#ifdef O_TMPFILE
  if (::access("/proc/self/fd", X_OK) == 0) return ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kNewFileMode);
#endif
  return -1;
}

// Only root may keep another's ownership, but a member may keep the group. Some file systems have neither.
void keep_access(int descriptor, const fs::path& old_file) {
  struct stat old{};
  if (::stat(old_file.c_str(), &old) != 0) return;
  if (::fchown(descriptor, old.st_uid, old.st_gid) != 0) std::ignore = ::fchown(descriptor, -1, old.st_gid);
  ::fchmod(descriptor, (old.st_mode & ACCESSPERMS) | S_IWUSR);
}

}  // namespace

int64_t size_of_file(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  require(!error, "cannot read {}: {}", path.string(), error.message());
  require(::access(path.c_str(), R_OK) == 0, "cannot read {}: permission denied", path.string());
  return static_cast<int64_t>(size);
}

std::string read_file(const fs::path& path, int64_t max_bytes) {
  const int64_t size = size_of_file(path);
  require(size <= max_bytes, "{} has {} bytes, and the limit for such a file is {}", path.string(), size, max_bytes);
  std::string contents(size, '\0');
  require(std::ifstream(path, std::ios::binary).read(contents.data(), size).good(), "cannot read {}", path.string());
  return contents;
}

std::string extension_of(const fs::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return extension;
}

TransientFile::TransientFile(fs::path path) : path_(std::move(path)) { swap_transient(nullptr, name()); }

TransientFile::~TransientFile() {
  ::unlink(name());
  swap_transient(name(), nullptr);
}

void TransientFile::remove_all() noexcept {
  for (std::atomic<const char*>& slot : transient_names) {
    if (const char* name = slot.exchange(nullptr)) ::unlink(name);
  }
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

fs::path followed(const fs::path& path) {
  constexpr int kMostLinks = 40;
  fs::path end = fs::absolute(path);
  std::error_code missing;
  for (int links = 0; fs::is_symlink(end, missing); ++links) {
    require(links < kMostLinks, "{} is a loop of symbolic links", path.string());
    end = end.parent_path() / fs::read_symlink(end);
  }
  return end;
}

void replace_file(const fs::path& path, const std::function<void(const fs::path&)>& write) {
  const fs::path target = followed(path);
  const fs::path folder = target.parent_path();
  fs::create_directories(folder);
  const TransientFile temporary(folder /
                                fmt::format(".{}.{}", ::getpid(), target.filename().string().substr(0, kMaxNameBytes)));
  ::unlink(temporary.name());
  const int nameless = open_nameless(folder);
  const Descriptor file(nameless >= 0 ? nameless
                                      : ::open(temporary.name(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kNewFileMode));
  if (file.number() < 0) fail_to_write(path);
  keep_access(file.number(), target);
  const std::string place = nameless >= 0 ? name_of_descriptor(nameless) : temporary.name();
  write(place);
  if (::fsync(file.number()) != 0 ||
      (nameless >= 0 && ::linkat(AT_FDCWD, place.c_str(), AT_FDCWD, temporary.name(), AT_SYMLINK_FOLLOW) != 0) ||
      ::rename(temporary.name(), target.c_str()) != 0)
    fail_to_write(path);
  ++written;
  // The new name lasts through a power cut only once the folder is synced, which not every file system can do.
  ::fsync(Descriptor(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).number());
}

int64_t files_written() { return written; }

void remove_leftovers(const fs::path& folder, const std::set<std::string>& names) {
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const std::string name = file.filename().string();
    const size_t after_id = name.find_first_not_of("0123456789", 1);
    if (name.starts_with('.') && after_id > 1 && after_id != std::string::npos && name[after_id] == '.' &&
        names.contains(name.substr(after_id + 1)))
      fs::remove(file);
  }
}

void write_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  replace_file(path, [&](const fs::path& temporary) {
    std::ofstream stream(temporary, std::ios::binary);
    if (stream) write(stream);
    stream.close();
    if (!stream) fail_to_write(path);
  });
}

void write_file(const fs::path& path, std::string_view contents) {
  write_file(path, [&](std::ostream& stream) { stream << contents; });
}

}  // namespace ds2p::internal
