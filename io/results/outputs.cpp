#include <ds2p/io/results/outputs.h>

#include <map>
#include <optional>
#include <set>
#include <tuple>

#include <sys/stat.h>
#include <unistd.h>

#include <ds2p/core/error.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/io/results/authorship.h>
#include <ds2p/io/results/folder_lock.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

// The same under any of a file's names. A replacement may get the old file's number, but not its time too.
using Identity = std::tuple<dev_t, ino_t, fs::file_time_type>;

std::optional<Identity> identity_of(const fs::path& path) {
  struct stat file{};
  if (::stat(path.c_str(), &file) != 0) return std::nullopt;
  return Identity{file.st_dev, file.st_ino, fs::last_write_time(path)};
}

class InputFiles {
 public:
  explicit InputFiles(const Paths& paths) {
    for (const fs::path& path : paths) {
      if (const auto identity = identity_of(path)) names_.emplace(*identity, path);
    }
  }

  // Null if `file` is none of them.
  [[nodiscard]] const fs::path* find(const fs::path& file) const {
    const auto identity = identity_of(file);
    const auto found = identity ? names_.find(*identity) : names_.end();
    return found == names_.end() ? nullptr : &found->second;
  }

 private:
  std::map<Identity, fs::path> names_;
};

void check_replaceable(const fs::path& file, const InputFiles& inputs) {
  if (const fs::path* input = inputs.find(file))
    refuse("--out would replace {}, which is also an input: choose another --out", input->string());
  const fs::path target = followed(file);
  std::error_code error;
  if (fs::exists(target, error)) {
    require(fs::is_regular_file(target), "{} is in the way, and is not a plain file: choose another --out",
            file.string());
    require(::access(target.c_str(), W_OK) == 0, "{} is write-protected: choose another --out", file.string());
  }
  require(error != std::errc::filename_too_long, "{}: the name is too long", file.string());
  fs::path folder = target.parent_path();
  while (::access(folder.c_str(), F_OK) != 0) folder = folder.parent_path();
  require(fs::is_directory(folder) && ::access(folder.c_str(), W_OK | X_OK) == 0,
          "--out cannot go into {}: choose a folder that is writable", folder.string());
}

void remove_leftovers_of(const FolderPlan& plan) {
  std::set<std::string> names;
  for (const fs::path& file : plan.files) names.insert(file.string());
  remove_leftovers(plan.folder, names);
}

// With the folders that it leaves empty.
void remove_from(const fs::path& folder, const fs::path& file) {
  fs::remove(folder / file);
  for (fs::path inner = file.parent_path(); !inner.empty(); inner = inner.parent_path())
    ::rmdir((folder / inner).c_str());
}

}  // namespace

void check_output_file(const fs::path& file, const Paths& inputs) { check_replaceable(file, InputFiles(inputs)); }

void FolderPlan::check() const {
  FolderLock::check_free(folder);
  check_files();
}

void FolderPlan::check_files() const {
  const InputFiles read(inputs);
  for (const fs::path& file : files) check_replaceable(folder / file, read);
  if (existing == Existing::kOverwrite) return;
  for (const fs::path& file : files) {
    if (!fs::exists(fs::symlink_status(folder / file))) continue;
    require(existing == Existing::kResume, "{} already holds {}: choose another --out, or pass --overwrite{}",
            folder.string(), file.string(), resumable ? ", or --resume to go on with that run" : "");
    require(
        !fs::exists(folder / file) || written_by_ds2p(folder / file),
        "{} holds a {} that is not as ds2p wrote it, and resuming would replace it: move it, or choose another --out",
        folder.string(), file.string());
  }
}

void FolderPlan::carry_out(const std::function<void()>& write) const {
  check();
  const FolderLock lock(folder);
  check_files();
  remove_leftovers_of(*this);
  std::map<fs::path, Identity> old;
  if (existing == Existing::kOverwrite) {
    const InputFiles read(inputs);
    for (const Paths* group : {&files, &earlier}) {
      for (const fs::path& file : *group) {
        const auto identity = identity_of(folder / file);
        if (identity && read.find(folder / file) == nullptr) old.emplace(file, *identity);
      }
    }
  }
  write();
  for (const auto& [file, identity] : old) {
    if (identity_of(folder / file) == identity && written_by_ds2p(folder / file)) remove_from(folder, file);
  }
}

}  // namespace ds2p::internal
