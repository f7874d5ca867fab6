#include <ds2p/experiments/runs/results_folder.h>

#include <set>

#include <ds2p/core/storage/files.h>
#include <ds2p/core/storage/fingerprint.h>
#include <ds2p/experiments/runs/checkpoints.h>
#include <ds2p/experiments/sweep/sweep_report.h>
#include <ds2p/io/results/authorship.h>
#include <ds2p/io/results/run_folder.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxPartsBytes = 1 << 20;

// Only plain folders right inside it, whatever the list says.
std::set<std::string> listed_parts(const fs::path& folder) {
  const fs::path file = folder / kPartsFile;
  if (!fs::is_regular_file(file) || !written_by_ds2p(file)) return {};
  std::vector<std::string> listed;
  read_json(parse_json(read_file(file, kMaxPartsBytes), file.string()).value(kPartsKey, Json()), listed, file.string());
  std::set<std::string> names;
  for (const std::string& name : listed) {
    if (!name.empty() && !name.starts_with('.') && !name.contains('/') &&
        fs::is_directory(fs::symlink_status(folder / name)))
      names.insert(name);
  }
  return names;
}

Paths earlier_results(const fs::path& folder) {
  Paths files = trial_files(folder);
  files.emplace_back(kBestFile);
  for (Paths waiting{""}; !waiting.empty();) {
    const fs::path inner = waiting.back();
    waiting.pop_back();
    std::ranges::copy(run_files(inner), std::back_inserter(files));
    files.insert(files.end(), {inner / kPartsFile, inner / kResultsFile});
    for (const std::string& name : listed_parts(folder / inner)) waiting.push_back(inner / name);
  }
  return files;
}

}  // namespace

Existing Destination::existing() const {
  require(!overwrite || !resume, "--overwrite and --resume are both given: keep one");
  if (resume) return Existing::kResume;
  return overwrite ? Existing::kOverwrite : Existing::kRefuse;
}

ResultsFolder::ResultsFolder(const Destination& out, Paths files, Paths inputs)
    : leads_(leads(out.team)), plan_{out.folder, std::move(files), std::move(inputs), out.existing(), true} {
  if (!leads_) return;
  plan_.check();
  if (out.overwrite) plan_.earlier = earlier_results(out.folder);
}

void ResultsFolder::fill(const std::function<void()>& write) const { leads_ ? plan_.carry_out(write) : write(); }

void ResultsFolder::list_parts(const std::vector<std::string>& names) const {
  if (!leads_) return;
  const bool overwrite = plan_.existing == Existing::kOverwrite;
  std::set<std::string> all = overwrite ? std::set<std::string>{} : listed_parts(plan_.folder);
  all.insert(names.begin(), names.end());
  write_file(plan_.folder / kPartsFile, pretty({{kPartsKey, all}}));
  for (const fs::path& file : plan_.files) {
    if (overwrite && file.filename() == kCheckpointFile) forget_progress(plan_.folder / file.parent_path());
  }
}

Paths trial_files(const fs::path& folder) {
  Paths files;
  std::error_code missing;
  for (const fs::path& file : fs::directory_iterator(folder / kTrialsFolder, missing)) {
    const std::string stem = file.stem().string();
    if (file.extension() == ".json" && stem.size() == Fingerprint().text().size() &&
        stem.find_first_not_of("0123456789abcdef") == std::string::npos)
      files.push_back(kTrialsFolder / file.filename());
  }
  return files;
}

}  // namespace ds2p::internal
