/// What a report shows of a model at work on its data, kept in the run's folder.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

namespace ds2p {

/// All are float64, or undefined if the run has none.
struct Examples {
  at::Tensor uses = {};                  ///< [deepest atoms] How many of some training samples use each atom.
  at::Tensor signals = {};               ///< [n, features] Preprocessed, from the best fitted to the worst.
  at::Tensor reconstructions = {};       ///< [n, features]
  std::vector<std::string> labels = {};  ///< Of those samples, if they have any.
};

void save_examples(const std::filesystem::path& folder, const Examples& examples);

/// Refuses examples that are not of a model with so many deepest atoms and features.
[[nodiscard]] Examples load_examples(const std::filesystem::path& folder, int64_t atoms, int64_t features);

}  // namespace ds2p
