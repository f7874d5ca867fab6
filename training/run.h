/// All that `ds2p train` does, in memory: holding samples out, preprocessing, learning, scoring and judging.
///
///     const Run run = train(signals, {.atoms = {256}, .sparsity = {4}}, {.preprocessing = {.centre = true}});
///     std::cout << run.summary.verdict->message;
///     save_model("model.safetensors", run.saved);
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <ds2p/analysis/diagnosis.h>
#include <ds2p/core/recovery.h>
#include <ds2p/data/model_file.h>
#include <ds2p/training/learn_options.h>

namespace ds2p {

struct HeldOutScore {
  double error = 1;
  double nonzeros = 0;

  static void describe(auto& field) {
    field("error", &HeldOutScore::error, Any{}, "Squared residual over squared signal, after data.preprocessing.");
    field("nonzeros", &HeldOutScore::nonzeros, Any{}, "Mean non-zeros of a code.");
  }
};

/// How a run went and how its model scores, as in summary.json.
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
  std::optional<double> explained_variance = std::nullopt;
  std::vector<std::string> choices = {};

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
    field("explained_variance", &Self::explained_variance, Any{},
          "The share of the held-out samples' variance that OMP at the sparsity budget explains.");
    field("choices", &Self::choices, Any{}, "What the run chose for itself, in words.");
  }
};

/// A moment of a run, as on a line of trace.jsonl.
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

/// What a report shows of a model at work. All are float64, or undefined if the run has none.
struct Examples {
  at::Tensor uses = {};                  ///< [deepest atoms] How many of some training samples use each atom.
  at::Tensor signals = {};               ///< [n, features] Preprocessed, from the best fitted to the worst.
  at::Tensor reconstructions = {};       ///< [n, features]
  std::vector<std::string> labels = {};  ///< Of those samples, if they have any.
};

struct Run {
  RunSummary summary;
  std::vector<TracePoint> trace;
  nlohmann::ordered_json config;  ///< The options, with every choice made.
  SavedModel saved;
  Examples examples = {};
};

/// What a run takes beside the learner's options.
struct RunSetup {
  std::string name = {};  ///< In a report. Left out, the method's.
  PreprocessingOptions preprocessing = {};
  /// Samples kept from the learner, for scoring. Left out, a tenth up to 2,000. Runs with one seed keep the same ones.
  std::optional<int64_t> held_out = std::nullopt;
  Dictionaries start = {};  ///< Atoms of the preprocessed signals. Left out, the learner starts from the data alone.
  Dictionaries truth = {};  ///< Atoms of the signals as they are, to score against. No learner sees them.
};

/// data [n, features], as a tensor or a Source. If `watch` resumes a run, the trace begins there.
[[nodiscard]] Run train(const Source& data, const LearnOptions& options, const RunSetup& setup = {},
                        const Watch& watch = {});

}  // namespace ds2p
