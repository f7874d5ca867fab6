#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/sparse_codes.h>
#include <ds2p/data/model_file.h>
#include <ds2p/data/standout.h>
#include <ds2p/data/survey.h>
#include <ds2p/experiments/config/config.h>
#include <ds2p/io/results/outputs.h>
#include <ds2p/io/samples.h>
#include <ds2p/io/text.h>

namespace ds2p {

/// What the learners of a comparison share. Only `training` and `start` reach them.
struct Problem {
  Source training;
  Source held_out;  ///< Preprocessed like `training`. No team divides it.
  Preprocessing preprocessing;
  std::string data_description;

  InputRecord reading = {};
  Names held_out_labels = {};  ///< Empty if the samples have none.

  Dictionaries start = {};  ///< Empty if learners start from the data.
  std::string start_description = {};

  Dictionaries truth = {};
  std::optional<SparseCodes> held_out_codes = std::nullopt;

  /// Of what was read from files, before preprocessing, so that they do not depend on rounding.
  std::string data_fingerprint = {};
  std::string start_fingerprint = {};
  std::function<std::string()> dense_fingerprint = nullptr;  ///< The data's, as if it were not sparse.
  /// Looks through all the preprocessed rows. They are numbered as in the file.
  std::function<std::optional<Standout>()> find_standout = nullptr;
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
  [[nodiscard]] Problem prepare(int64_t least_samples) const;

 private:
  void choose_preprocessing(bool images);
  void open_data(bool images);
  void take_fingerprints(Problem& problem) const;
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

}  // namespace ds2p
