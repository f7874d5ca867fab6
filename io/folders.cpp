#include <ds2p/io/folders.h>

#include <algorithm>
#include <cstring>
#include <set>

#include <ds2p/core/error.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/core/text/wording.h>
#include <ds2p/io/file_kinds.h>
#include <ds2p/io/results/authorship.h>
#include <ds2p/io/results/run_folder.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

bool holds_results(const fs::path& folder) {
  return std::ranges::any_of(std::array{kCheckpointFile, kReportFile}, [&](const char* name) {
    return fs::exists(folder / name) && written_by_ds2p(folder / name);
  });
}

// Each folder is entered once, however many links lead to it.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than the limit.
void list_files(const fs::path& folder, int depth, std::set<fs::path>& entered, std::vector<fs::path>& files) {
  constexpr int kMaxDepth = 32;
  require(depth <= kMaxDepth, "{} is more than {} folders deep", folder.string(), kMaxDepth);
  std::error_code error;
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder, error), {});
  require(!error, "cannot read the folder {}: {}", folder.string(), error.message());
  std::ranges::sort(entries,
                    [](const fs::path& a, const fs::path& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  for (const fs::directory_entry& entry : entries) {
    // These are what systems and archivers leave behind.
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || name == "__MACOSX") continue;
    if (!entry.is_directory(error)) {
      files.push_back(entry);
    } else if (!holds_results(entry) && entered.insert(fs::canonical(entry)).second) {
      list_files(entry, depth + 1, entered, files);
    }
  }
}

// Beside images or .npy files, the others tend to be labels, codes and models. A .txt file is more often prose.
int rank_of(const fs::path& file) {
  const FileKind kind = kind_of_file(file);
  if (kind == FileKind::kOther) return 0;
  if (kind == FileKind::kImage || kind == FileKind::kNpy) return 3;
  return extension_of(file) == ".txt" ? 1 : 2;
}

}  // namespace

std::vector<fs::path> data_files(const fs::path& path, const Note& note, const fs::path& skipped) {
  if (!fs::is_directory(path)) {
    size_of_file(file_of(path));
    check_format(path);
    return {path};
  }
  std::set<fs::path> entered{fs::canonical(path)};
  if (fs::is_directory(skipped)) entered.insert(fs::canonical(skipped));
  std::vector<fs::path> files;
  list_files(path, 0, entered, files);
  require(!files.empty(), "the folder {} holds no arrays, tables or images", path.string());
  const fs::path best = std::ranges::max(files, {}, rank_of);
  check_format(best);
  std::vector<std::string> others;
  std::erase_if(files, [&, rank = rank_of(best)](const fs::path& file) {
    if (rank_of(file) < rank) others.push_back(file.lexically_relative(path));
    return rank_of(file) < rank;
  });
  const auto odd = std::ranges::find(files, !is_image_path(best), is_image_path);
  if (odd != files.end()) {
    refuse("the folder {} holds both arrays and images, such as {} and {}: keep one kind in it", path.string(),
           best.string(), odd->string());
  }
  std::set<fs::path> homes;
  for (const fs::path& file : files) homes.insert(file.parent_path());
  if (!note) return files;
  note(counted(std::ssize(files), "file") + (homes.size() > 1 ? " in " + counted(std::ssize(homes), "folder") : ""));
  if (!others.empty()) note(fmt::format("left out {}: {}", counted(std::ssize(others), "other file"), some_of(others)));
  return files;
}

}  // namespace ds2p::internal
