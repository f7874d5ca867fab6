/// What a run leaves on disk. The report is made from this alone.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ds2p/core/text/options_json.h>
#include <ds2p/io/results/outputs.h>
#include <ds2p/training/run.h>

namespace ds2p::internal {

inline constexpr const char* kModelFile = "model.safetensors";
inline constexpr const char* kCheckpointFile = "checkpoint.safetensors";
inline constexpr const char* kReportFile = "report.html";
inline constexpr const char* kExamplesFile = "examples.safetensors";
/// A comparison lists its folders there, under this key.
inline constexpr const char* kPartsFile = "parts.json";
inline constexpr const char* kPartsKey = "ds2p.parts";

/// JSON as ds2p writes it. A path need not be UTF-8, and that must not cost the user a finished run.
[[nodiscard]] std::string pretty(const Json& json);

/// The files of a run, under `inner`.
[[nodiscard]] Paths run_files(const std::filesystem::path& inner = {});

/// Saves the model, then has `score` complete the run, and writes the rest but for the report. So nothing that goes
/// wrong in scoring can cost the model.
void write_run(const std::filesystem::path& folder, const Run& run, const std::function<void()>& score);

[[nodiscard]] Run read_run(const std::filesystem::path& folder);

/// `folder` if it holds a finished run, or else those just below it that do, by name.
[[nodiscard]] std::vector<std::filesystem::path> run_folders(const std::filesystem::path& folder);

}  // namespace ds2p::internal
