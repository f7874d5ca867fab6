#pragma once

#include <memory>
#include <vector>

#include <ds2p/algorithms/method_options.h>
#include <ds2p/training/autoencoder/policy.h>

namespace ds2p::internal {

/// The policy that takes the atoms as near to the true ones as the data allows. It lowers λ with the residual, scales
/// each atom's step to its error, clips outliers, reseeds idle atoms, and ends with `Debiasing`.
/// `lambda` is empty or held fixed. Signals have an rms norm of 1, and the features and the type of `start`.
[[nodiscard]] std::unique_ptr<TrainingPolicy> exact_recovery(const Shape& shape, const Dictionaries& start,
                                                             const AutoencoderOptions& options,
                                                             const std::vector<double>& lambda);

}  // namespace ds2p::internal
