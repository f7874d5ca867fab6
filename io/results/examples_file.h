/// What a report shows of a model at work on its data, kept in the run's folder.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ds2p/training/run.h>

namespace ds2p::internal {

void save_examples(const std::filesystem::path& folder, const Examples& examples);

/// Refuses examples that are not of a model with so many deepest atoms and features.
[[nodiscard]] Examples load_examples(const std::filesystem::path& folder, int64_t atoms, int64_t features);

}  // namespace ds2p::internal
