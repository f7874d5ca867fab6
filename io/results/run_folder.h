/// What a run leaves on disk. The report is made from this alone.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ds2p/analysis/diagnosis.h>
#include <ds2p/core/options_json.h>
#include <ds2p/core/recovery.h>
#include <ds2p/data/model_file.h>
#include <ds2p/io/results/outputs.h>
#include <ds2p/training/learn_options.h>

namespace ds2p {

inline constexpr const char* kModelFile = "model.safetensors";
inline constexpr const char* kCheckpointFile = "checkpoint.safetensors";
inline constexpr const char* kReportFile = "report.html";
inline constexpr const char* kExamplesFile = "examples.safetensors";
/// A comparison lists its folders there, under this key.
inline constexpr const char* kPartsFile = "parts.json";
inline constexpr const char* kPartsKey = "ds2p.parts";

struct HeldOutScore {
  double error = 1;
  double nonzeros = 0;

  static void describe(auto& field) {
    field("error", &HeldOutScore::error, Any{}, "Squared residual over squared signal, after preprocessing.");
    field("nonzeros", &HeldOutScore::nonzeros, Any{}, "Mean non-zeros of a code.");
  }
};

/// summary.json
struct RunSummary {
  int64_t format_version = 3;
  std::string name = {};
  Method method = Method::kAuto;
  std::string data = {};
  std::string start = {};
  bool start_from_truth = false;
  int64_t held_out_samples = 0;
  Summary training = {};
  std::vector<AtomErrors> layers = {};
  std::optional<AtomErrors> product = std::nullopt;
  std::optional<double> support_error = std::nullopt;
  std::optional<HeldOutScore> own_encoder = std::nullopt;
  std::optional<HeldOutScore> common_coder = std::nullopt;
  std::optional<Diagnosis> verdict = std::nullopt;

  static void describe(auto& field) {
    using Self = RunSummary;
    field("format_version", &Self::format_version, Any{}, "Version of the run folder's format.");
    field("name", &Self::name, Any{}, "The run's name.");
    field("method", &Self::method, Any{}, "The learner.");
    field("data", &Self::data, Any{}, "The data, in words.");
    field("start", &Self::start, Any{}, "The start, in words.");
    field("start_from_truth", &Self::start_from_truth, Any{}, "Whether the start was derived from the truth.");
    field("held_out_samples", &Self::held_out_samples, Any{}, "Samples kept from the learner, for scoring.");
    field("training", &Self::training, Any{}, "Steps, time, and why each stage stopped.");
    field("layers", &Self::layers, Any{}, "With a truth: each dictionary's error, the deepest first.");
    field("product", &Self::product, Any{}, "With a truth and several layers: their product's error.");
    field("support_error", &Self::support_error, Any{},
          "With true codes: missed plus spurious held-out entries, over the true ones.");
    field("own_encoder", &Self::own_encoder, Any{}, "Held-out score with the model's own encoder.");
    field("common_coder", &Self::common_coder, Any{}, "Held-out score with OMP at the sparsity budget.");
    field("verdict", &Self::verdict, Any{}, "Whether atoms were missed, judged without a truth. Since version 2.");
  }
};

/// A line of trace.jsonl
struct TracePoint {
  int64_t stage = 1;
  int64_t step = 0;
  double seconds = 0;
  double passes = 0;
  std::map<std::string, double> measures = {};
  std::optional<double> held_out_error = std::nullopt;
  std::vector<AtomErrors> layers = {};

  static void describe(auto& field) {
    using Self = TracePoint;
    field("stage", &Self::stage, Any{}, "Counted from 1.");
    field("step", &Self::step, Any{}, "Updates so far in this stage.");
    field("seconds", &Self::seconds, Any{}, "Training time so far.");
    field("passes", &Self::passes, Any{}, "Samples seen so far, over the size of the data.");
    field("measures", &Self::measures, Any{}, "The learner's own, relative to the rms signal norm.");
    field("held_out_error", &Self::held_out_error, Any{}, "With OMP at the sparsity budget.");
    field("layers", &Self::layers, Any{}, "With a truth: each dictionary's error.");
  }
};

struct Run {
  RunSummary summary;
  std::vector<TracePoint> trace;
  Json config;
  SavedModel saved;
};

/// JSON as ds2p writes it. A path need not be UTF-8, and that must not cost the user a finished run.
[[nodiscard]] std::string pretty(const Json& json);

/// The files of a run, under `inner`.
[[nodiscard]] Paths run_files(const std::filesystem::path& inner = {});

/// Saves the model, then has `score` complete the run, and writes the rest but for the report. So nothing that goes
/// wrong in scoring can cost the model.
void write_run(const std::filesystem::path& folder, Run& run, const std::function<void(Run&)>& score);

[[nodiscard]] Run read_run(const std::filesystem::path& folder);

/// `folder` if it holds a finished run, or else those just below it that do, by name.
[[nodiscard]] std::vector<std::filesystem::path> run_folders(const std::filesystem::path& folder);

}  // namespace ds2p
