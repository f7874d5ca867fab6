/// Between whole sets of samples and their codes under a model.
#pragma once

#include <utility>

#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/data/preprocessing.h>

namespace ds2p::internal {

/// codes [n, atoms] -> signals [n, features], given the product of a model's dictionaries and its preprocessing.
[[nodiscard]] at::Tensor decoded(const SparseCodes& codes, const at::Tensor& atoms, const Preprocessing& steps);

/// A model with no preprocessing, and samples, that give the same codes and residual norms as these, sooner if the
/// samples are sparse.
[[nodiscard]] std::pair<Model, Source> reduced(Model model, const Source& samples);

/// All of `samples`, with the model's own encoder. The residuals are those of the preprocessed samples.
[[nodiscard]] Coding encode_all(const Model& model, const Source& samples);

}  // namespace ds2p::internal
