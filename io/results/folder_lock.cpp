#include <ds2p/io/results/folder_lock.h>

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ds2p/core/error.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockFile = ".ds2p.lock";

// A file system that has no locks gives another error, and is then used without one.
void lock(const Descriptor& file, const fs::path& folder) {
  require(::flock(file.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK,
          "another run is using the folder {}: wait for it, or choose another --out", folder.string());
}

bool is_at(const Descriptor& file, const fs::path& path) {
  struct stat held{};
  struct stat named{};
  return ::fstat(file.number(), &held) == 0 && ::stat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino;
}

}  // namespace

void FolderLock::check_free(const fs::path& folder) {
  const Descriptor file(::open((folder / kLockFile).c_str(), O_RDWR | O_CLOEXEC));
  if (file.number() >= 0) lock(file, folder);
}

FolderLock::FolderLock(const fs::path& folder) {
  const fs::path real = followed(folder);
  std::error_code error;
  for (fs::path missing = real; !fs::exists(missing, error) && missing.has_relative_path();
       missing = missing.parent_path())
    made_.push_back(missing);
  const fs::path path = real / kLockFile;
  // The last holder removes the file, and may do so between our opening and our locking it.
  do {
    fs::create_directories(real, error);
    require(!error, "cannot make the folder {}: {}", folder.string(), error.message());
    descriptor_.emplace(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE));
    require(descriptor_->number() >= 0, "cannot write to the folder {}: {}", folder.string(),
            std::generic_category().message(errno));
    lock(*descriptor_, folder);
  } while (!is_at(*descriptor_, path));
  file_.emplace(path);
}

FolderLock::~FolderLock() {
  file_.reset();
  descriptor_.reset();
  for (const fs::path& folder : made_) ::rmdir(folder.c_str());
}

}  // namespace ds2p::internal
