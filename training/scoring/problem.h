#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <ds2p/analysis/diagnosis.h>
#include <ds2p/core/sparse_codes.h>
#include <ds2p/data/model_file.h>
#include <ds2p/data/rows/survey.h>
#include <ds2p/training/learn_options.h>

namespace ds2p::internal {

/// What the learners of a comparison share. Only `training` and `start` reach them.
struct Problem {
  Source training;
  Source held_out;                                ///< No team divides it.
  at::Tensor held_out_rows = {};                  ///< [m] int64: where those are in the data, if they are from it.
  std::vector<std::string> held_out_labels = {};  ///< Empty if the samples have none.
  std::optional<SparseCodes> held_out_codes = std::nullopt;
  Preprocessing preprocessing = {};
  std::string data_description = {};
  InputRecord reading = {};

  Dictionaries start = {};  ///< Empty if learners start from the data.
  std::string start_description = {};
  Dictionaries truth = {};

  /// Looks through all the preprocessed rows, after any `further` steps. They are numbered as in the data.
  std::function<std::optional<Standout>(const Preprocessing& further)> find_standout = nullptr;

  /// Holds `count` random rows out. Left out, a share that keeps `least_samples` for training if it can. `key` is the
  /// count's name in a message.
  [[nodiscard]] static Problem split(const Survey& found, std::optional<int64_t> count, int64_t least_samples,
                                     int64_t seed, std::string_view key);

  /// Puts its samples, which are of those `found`, and the `raw_truth` through the `steps`.
  void preprocess(const Preprocessing& steps, const Survey& found, const Dictionaries& raw_truth);

  /// Its sizes, the `remarks`, and its preprocessing.
  [[nodiscard]] std::string in_words(const std::vector<std::string>& remarks = {}) const;
};

/// Refuses a patch size that signals of so many features do not have. `key` is the name of the `steps` in a message.
void check_patch(const PreprocessingOptions& steps, int64_t features, std::string_view key);

/// Refuses a `truth`, unless it is empty, that a run with these resolved `options` cannot be scored against.
void check_truth(const Dictionaries& truth, const LearnOptions& options, int64_t features);

/// With the patch's grid for a DCT start, if none is given.
[[nodiscard]] LearnOptions with_patch_grid(LearnOptions options, const PreprocessingOptions& steps);

}  // namespace ds2p::internal
