#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/runtime/team.h>
#include <ds2p/data/model_file.h>
#include <ds2p/experiments/config/config.h>
#include <ds2p/io/results/outputs.h>
#include <ds2p/io/samples.h>
#include <ds2p/io/text.h>
#include <ds2p/training/scoring/problem.h>

namespace ds2p::internal {

/// A problem with hashes of what was read from files, taken before preprocessing so that they do not depend on
/// rounding.
struct LoadedProblem : Problem {
  std::string data_fingerprint = {};
  std::string start_fingerprint = {};
  std::function<std::string()> dense_fingerprint = nullptr;  ///< The data's, as if it were not sparse.
};

/// The files that runs of these `configs` read. `file` is the config that they came from.
[[nodiscard]] Paths files_read_by(const std::vector<RunConfig>& configs,
                                  const std::optional<std::filesystem::path>& file);

/// A config's inputs, opened but not yet read through, so that the learners' options can be checked before any work.
class Inputs {
 public:
  /// A `team` divides each pass over the data. `note` hears what was read.
  explicit Inputs(RunConfig config, const TeamPointer& team = nullptr, const Note& note = nullptr);

  /// `run` with every choice made, so that it reruns the same job. Refuses what cannot work with these inputs.
  [[nodiscard]] RunConfig resolve(RunConfig run) const;

  /// Checks, splits and preprocesses the data, keeping at least `least_samples` for training if it can.
  [[nodiscard]] LoadedProblem prepare(int64_t least_samples) const;

 private:
  void choose_preprocessing(bool images);
  void open_data(bool images);
  void take_fingerprints(LoadedProblem& problem) const;
  [[nodiscard]] Problem split(const Survey& found, int64_t least_samples) const;

  RunConfig config_;
  int64_t seed_;
  std::optional<SavedModel> init_;
  std::optional<Preprocessing> inherited_;
  std::optional<Generator> generator_;
  Dictionaries truth_;
  Source data_ = at::empty({0, 0});
  Samples read_{data_};  // As they were in the files.
};

}  // namespace ds2p::internal
