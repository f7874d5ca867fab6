#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/sparse_codes.h>
#include <ds2p/data/model_file.h>
#include <ds2p/experiments/config.h>

namespace ds2p {

/// What the learners of a comparison share. Only `training` and `start` reach them.
struct Problem {
  Source training;
  at::Tensor held_out;  ///< [n, features] float64, preprocessed like `training`.
  Preprocessing preprocessing;
  std::string data_description;

  Dictionaries start = {};  ///< Empty if learners start from the data.
  std::string start_description = {};

  Dictionaries truth = {};
  std::optional<SparseCodes> held_out_codes = std::nullopt;

  /// Of what was read from files, before preprocessing, so that they do not depend on rounding.
  std::string data_fingerprint = {};
  std::string start_fingerprint = {};
};

/// A config's inputs, opened but not yet read through, so that the learners' options can be checked before any work.
class Inputs {
 public:
  /// A `team` divides each pass over the data.
  explicit Inputs(RunConfig config, const TeamPointer& team = nullptr);

  /// `run` with every choice made, so that it reruns the same job. Refuses what cannot work with these inputs.
  [[nodiscard]] RunConfig resolve(RunConfig run) const;

  /// Checks, splits and preprocesses the data, keeping at least `least_samples` for training if it can.
  [[nodiscard]] Problem prepare(int64_t least_samples) const;

 private:
  void choose_preprocessing();
  void open_data();
  void take_fingerprints(Problem& problem) const;
  [[nodiscard]] Problem split(int64_t least_samples) const;

  RunConfig config_;
  int64_t seed_;
  std::optional<SavedModel> init_;
  std::optional<Preprocessing> inherited_;
  std::optional<Generator> generator_;
  Dictionaries truth_;
  Source data_ = at::empty({0, 0});
  std::vector<std::string> notes_;
};

}  // namespace ds2p
