#include <ds2p/io/folder_claim.h>

#include <cerrno>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <ds2p/core/error.h>

namespace ds2p {

namespace fs = std::filesystem;

FolderClaim::FolderClaim(const fs::path& folder, const std::vector<std::string>& files, Existing existing,
                         bool resumable) {
  std::error_code error;
  fs::create_directories(folder, error);
  require(!error, "cannot make the folder {}: {}", folder.string(), error.message());
  require(::access(folder.c_str(), R_OK | W_OK | X_OK) == 0, "cannot write to the folder {}", folder.string());
  descriptor_ = {new int(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)), [](const int* descriptor) {
                   ::close(*descriptor);
                   delete descriptor;
                 }};
  // A file system that has no locks gives another error, and is then used without one.
  require(::flock(*descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK,
          "another run is using the folder {}: wait for it, or choose another --out", folder.string());
  if (existing != Existing::kRefuse) return;
  for (const std::string& file : files) {
    require(!fs::exists(folder / file), "{} already holds {}: choose another --out, or pass --overwrite{}",
            folder.string(), file, resumable ? ", or --resume to go on with that run" : "");
  }
}

}  // namespace ds2p
