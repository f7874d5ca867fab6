#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <ds2p/algorithms/method_options.h>
#include <ds2p/core/learning/learner.h>
#include <ds2p/core/model.h>
#include <ds2p/training/autoencoder/objective.h>

namespace ds2p::internal {

class TrainingPolicy;

/// Trains a SparseAutoencoder by Adam on the `objective`, on the device and in the type of `start`.
[[nodiscard]] std::unique_ptr<Learner> autoencoder_learner(const Shape& shape, const Dictionaries& start,
                                                           const AutoencoderOptions& options, int64_t batch_size,
                                                           Objective objective, std::unique_ptr<TrainingPolicy> policy);

/// For `reconstruction` under `exact_recovery`. `lambda` is empty or held fixed, and is relative to the signals' rms
/// norm.
[[nodiscard]] std::unique_ptr<Learner> autoencoder_learner(const Shape& shape, const Dictionaries& start,
                                                           const AutoencoderOptions& options,
                                                           const std::vector<double>& lambda,
                                                           std::optional<int64_t> batch_size);

}  // namespace ds2p::internal
