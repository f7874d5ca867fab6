#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <ds2p/core/learner.h>
#include <ds2p/core/shape.h>
#include <ds2p/training/autoencoder/autoencoder_options.h>

namespace ds2p {

/// Trains a SparseAutoencoder with Adam, on the device and in the type of `start`.
/// `lambda` is empty or held fixed, and is relative to the signals' rms norm.
[[nodiscard]] std::unique_ptr<Learner> autoencoder_learner(const Shape& shape, const Dictionaries& start,
                                                           const AutoencoderOptions& options,
                                                           const std::vector<double>& lambda,
                                                           std::optional<int64_t> batch_size);

}  // namespace ds2p
