#include <ds2p/data/checkpoint_file.h>

#include <ds2p/core/storage/fingerprint.h>
#include <ds2p/core/storage/format_version.h>
#include <ds2p/data/safetensors.h>
#include <ds2p/data/storage/migrations.h>

namespace ds2p {

using namespace internal;

namespace {

constexpr const char* kVersionKey = "ds2p.checkpoint_version";
constexpr int64_t kVersion = 3;
constexpr const char* kFingerprintKey = "ds2p.fingerprint";

std::string prefix_of(size_t stage) { return fmt::format("stage{}.", stage + 1); }

// Version 1 has this in place of the file's own hash.
std::string fingerprint_of(const NamedTensors& tensors) {
  Fingerprint fingerprint;
  for (const auto& [name, tensor] : tensors) fingerprint.add(tensor);
  return fingerprint.text();
}

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const SavedCheckpoint& checkpoint) {
  Safetensors file{{}, checkpoint.notes};
  for (size_t stage = 0; stage < checkpoint.stages.size(); ++stage) {
    for (const auto& [name, tensor] : checkpoint.stages[stage]) file.tensors[prefix_of(stage) + name] = tensor;
  }
  file.metadata[kVersionKey] = std::to_string(kVersion);

  write_safetensors(path, file);
}

SavedCheckpoint load_checkpoint(const std::filesystem::path& path) {
  const Safetensors file = read_safetensors(path);
  SavedCheckpoint checkpoint{{}, file.metadata};
  const std::string version = checkpoint.notes[kVersionKey];
  require(!version.empty(), "{} is not a checkpoint", path.string());
  in_context(path.string(), [&] { check_format_version(version, kVersion); });
  require(version != "1" || checkpoint.notes[kFingerprintKey] == fingerprint_of(file.tensors),
          "{} is damaged: its contents are not those that were saved", path.string());
  checkpoint.version = std::stoi(version);
  checkpoint.notes.erase(kVersionKey);
  checkpoint.notes.erase(kFingerprintKey);
  while (true) {
    const std::string prefix = prefix_of(checkpoint.stages.size());
    NamedTensors stage;
    for (const auto& [name, tensor] : file.tensors) {
      if (name.starts_with(prefix)) stage[name.substr(prefix.size())] = tensor;
    }
    if (stage.empty()) return checkpoint;
    checkpoint.stages.push_back(migrated(stage, checkpoint.version));
  }
}

}  // namespace ds2p
