/// JSON configs, and the flags that override them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <ds2p/core/text/options_json.h>
#include <ds2p/data/generator.h>
#include <ds2p/data/model_file.h>
#include <ds2p/data/preprocessing.h>
#include <ds2p/experiments/config/sweep_options.h>
#include <ds2p/training/learn_options.h>

namespace ds2p::internal {

struct DataOptions : ReadOptions {
  std::optional<std::filesystem::path> path;
  std::optional<std::filesystem::path> labels;
  std::optional<GeneratorOptions> generator;
  PreprocessingOptions preprocessing;
  Defaulted<int64_t> patches = Defaulted<int64_t>::to(100000);
  std::optional<int64_t> held_out;
  std::optional<int64_t> seed;

  static void describe(auto& field) {
    using Self = DataOptions;
    field("path", &Self::path, Any{}, "An array file, a table, an image, or a folder of them. Relative to the config.");
    ReadOptions::describe(field);
    field("labels", &Self::labels, Any{}, "A text file with a line for each sample, which names it in the report.");
    field("generator", &Self::generator, Any{}, "Synthetic data with a known truth, instead of a path.");
    field("preprocessing", &Self::preprocessing, Any{}, "What is done to the signals first. The model remembers it.");
    field("patches", &Self::patches, Between{1, 1e8}, "How many patches to cut from images, in all.");
    field("held_out", &Self::held_out, Between{0, 1e6},
          "Samples kept for scoring. Left out: 1,000 generated ones, or a tenth of real ones up to 2,000.");
    field("seed", &Self::seed, Any{},
          "Seed of the generator, the patches, the split and a start near the truth. Left out, the run's.");
  }
};

/// What one learner of a comparison may set for itself.
struct LearnerConfig : LearnOptions {
  std::optional<std::string> name;

  static void describe(auto& field) {
    field("name", &LearnerConfig::name, Any{},
          "The run's name in the report, and its folder in a comparison. Left out, its method.");
    LearnOptions::describe(field);
  }
};

struct RunConfig : LearnerConfig {
  DataOptions data;
  std::optional<std::filesystem::path> init;
  std::optional<double> init_snr;
  std::optional<std::filesystem::path> truth;

  static void describe(auto& field) {
    LearnerConfig::describe(field);
    field("data", &RunConfig::data, Any{}, "The signals.");
    field("init", &RunConfig::init, Any{}, "A model to start from.");
    field("init_snr", &RunConfig::init_snr, Between{-100, 400},
          "Start from the truth plus noise, at this ratio in dB.");
    field("truth", &RunConfig::truth, Any{}, "A model to score against. It never reaches a learner.");
  }
};

/// A whole config file.
struct Config : RunConfig {
  std::vector<Json> learners;
  SweepOptions sweep;
  std::optional<std::string> schema;

  static void describe(auto& field) {
    RunConfig::describe(field);
    field("learners", &Config::learners, Any{},
          "What compare runs. Each is an object that overrides any key above but data, init, init_snr and truth.");
    field("sweep", &Config::sweep, Any{}, "What sweep varies.");
    field("$schema", &Config::schema, Any{}, "Where an editor finds config.schema.json. ds2p does not read it.");
  }
};

/// A config file, if any, under the patches that flags make.
class Request {
 public:
  Request(const std::optional<std::filesystem::path>& file, const std::vector<Json>& patches);

  /// A run's own resolved config, in place of a file.
  [[nodiscard]] static Request of_run(const RunConfig& config, const std::vector<Json>& patches);

  /// The file that was read, if any.
  [[nodiscard]] const std::optional<std::filesystem::path>& file() const { return file_; }
  /// What all the learners share.
  [[nodiscard]] const RunConfig& base() const { return config_; }

  [[nodiscard]] const SweepOptions& sweep() const { return config_.sweep; }
  [[nodiscard]] bool lists_learners() const { return !listed_.empty(); }
  [[nodiscard]] const std::vector<Json>& patches() const { return patches_; }

  /// Under more patches, whose paths are relative to the config.
  [[nodiscard]] Request with(const std::vector<Json>& patches) const;

  /// The base, or the config's own learner of its method if it lists one.
  [[nodiscard]] RunConfig single() const;

  /// The config's learners, or by default the autoencoder and both pipelines. `methods`, if any, choose among them or
  /// add to them. An option that is meant for all goes only to those that take it.
  [[nodiscard]] std::vector<RunConfig> comparison(std::vector<Method> methods) const;

 private:
  [[nodiscard]] std::vector<RunConfig> of_method(Method method) const;
  void apply_flags(const std::vector<Json>& patches);
  void apply(const std::vector<Json>& patches, const std::filesystem::path& folder);

  std::optional<std::filesystem::path> file_;
  std::filesystem::path folder_ = std::filesystem::current_path();
  std::vector<Json> patches_;
  Config config_;
  std::vector<RunConfig> listed_;
};

/// Every key of a config with its default and meaning, as a Markdown table.
[[nodiscard]] std::string config_reference();

/// {"a": {"b": value}} for the key "a.b".
[[nodiscard]] Json patch_at(const std::string& key, Json value);

/// The patch for a `key` and its value as typed on a command line. That is text if the key takes text, and otherwise
/// JSON or a comma-separated list.
[[nodiscard]] Json typed_patch(const std::string& key, const std::string& text);

/// `config` for a file or a checkpoint. JSON holds only UTF-8, so any other path becomes a file: URL.
[[nodiscard]] Json saved_json(RunConfig config);
/// Makes paths absolute, taking them to be relative to `folder`. A link keeps its own name.
void anchor_paths(RunConfig& config, const std::filesystem::path& folder);

}  // namespace ds2p::internal
