#include <ds2p/experiments/runs/checkpoints.h>

#include <fmt/ranges.h>

#include <ds2p/experiments/config/config_keys.h>
#include <ds2p/training/loop/resuming.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

Json note_of(const SavedCheckpoint& checkpoint, const std::string& key) {
  require(checkpoint.notes.contains(key), "the checkpoint has no {}, so ds2p train did not write it", key);
  return parse_json(checkpoint.notes.at(key), "the checkpoint's " + key);
}

// Parsing gives keys that were added since then their defaults.
RunConfig config_of(const SavedCheckpoint& checkpoint) {
  const Json json = note_of(checkpoint, "config");
  auto config = parse_options<RunConfig>(json);
  anchor_paths(config, fs::current_path());
  migrate_resolved(json, config);
  return config;
}

// Files may move or be read in another way, since their contents are compared.
bool may_change(const std::string& key, const Json& before, const Json& now) {
  if (key == "data.path" || key == "init" || key == "truth") return before.is_null() == now.is_null();
  const auto is_key = [&](std::string_view name) { return key == fmt::format("data.{}", name); };
  return is_key("labels") || std::ranges::any_of(field_names<ReadOptions>(), is_key);
}

}  // namespace

RunCheckpoints::RunCheckpoints(const fs::path& folder, RunConfig& config, bool resume)
    : path_(folder / kCheckpointFile) {
  require(!resume || fs::exists(path_) || !fs::exists(folder / kModelFile),
          "{} holds a model but no checkpoint to resume: start another run from it with --init", folder.string());
  if (resume && fs::exists(path_)) resumed_ = load_checkpoint(path_);
  if (!resumed_.stages.empty()) {
    const RunConfig before = config_of(resumed_);
    // Version 1 made up a budget to go with a given λ.
    if (config.sparsity.empty() && !config.lambda.empty()) config.sparsity = before.sparsity;
    const std::vector<std::string> changes =
        changes_between(as_json(with_defaults(before)), as_json(with_defaults(config)), may_change);
    require(changes.empty(), "cannot resume the run in {}: {}. Only a limit may change, to a larger one",
            folder.string(), fmt::join(changes, "; "));
  }
  notes_["config"] = compact(saved_json(config));
}

void RunCheckpoints::set_inputs(const LoadedProblem& problem) {
  notes_["data"] = problem.data_fingerprint;
  notes_["start"] = problem.start_fingerprint;
  if (resumed_.stages.empty()) return;
  // Version 1 hashed a sparse matrix with its zeros.
  if (resumed_.version == 1 && resumed_.notes["data"] != problem.data_fingerprint &&
      resumed_.notes["data"] == problem.dense_fingerprint())
    resumed_.notes["data"] = problem.data_fingerprint;
  for (const char* key : {"data", "start"}) {
    require(resumed_.notes[key] == notes_[key], "cannot resume the run in {}: the {} has changed, from {} to {}",
            path_.parent_path().string(), key, resumed_.notes[key], notes_[key]);
  }
}

std::vector<TracePoint> RunCheckpoints::trace() const {
  std::vector<TracePoint> points;
  if (!resumed_.stages.empty()) read_json(note_of(resumed_, "trace"), points, "trace");
  return points;
}

void RunCheckpoints::save(const Checkpoint& stages, const std::vector<TracePoint>& trace) const {
  SavedCheckpoint checkpoint{stages, notes_};
  checkpoint.notes["trace"] = compact(as_json(trace));
  save_checkpoint(path_, checkpoint);
}

void forget_progress(const fs::path& folder) {
  if (fs::exists(folder / kCheckpointFile)) save_checkpoint(folder / kCheckpointFile, {});
}

std::optional<RunConfig> checkpointed_config(const fs::path& folder) {
  if (!fs::exists(folder / kCheckpointFile)) return std::nullopt;
  const SavedCheckpoint checkpoint = load_checkpoint(folder / kCheckpointFile);
  return checkpoint.stages.empty() ? std::nullopt : std::optional(config_of(checkpoint));
}

}  // namespace ds2p::internal
