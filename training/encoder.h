#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include <ds2p/algorithms/coders.h>
#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/core/model.h>
#include <ds2p/core/source.h>
#include <ds2p/data/preprocessing.h>

namespace ds2p {

/// A model of any depth, prepared to turn signals into the codes of its deepest layer and back. It applies the model's
/// preprocessing, and undoes it.
///
///     const Encoder encoder(load_model("model.safetensors").model);
///     const SparseCodes codes = encoder.encode(signals);
class Encoder {
 public:
  /// Encodes as `model.encoder` says. `expected_signals`, in all, decides how much preparation pays.
  explicit Encoder(const Model& model, int64_t expected_signals = int64_t{1} << 20);

  /// signals [n, features] of any real type, on any device -> codes [n, atoms] in the model's type, on the CPU.
  /// `missing` is as for `SparseCoder::encode`; the unrolled coder and a model that whitens refuse it.
  [[nodiscard]] SparseCodes encode(const at::Tensor& signals, const at::Tensor& missing = {}) const;
  /// codes [n, atoms] -> signals [n, features]
  [[nodiscard]] at::Tensor decode(const SparseCodes& codes) const;

 private:
  [[nodiscard]] SparseCodes encode_prepared(const at::Tensor& signals, const at::Tensor& missing) const;
  [[nodiscard]] SparseCodes with_omp_where_better(const at::Tensor& rows, const at::Tensor& missing,
                                                  const SparseCodes& codes) const;
  Dictionaries dictionaries_;
  EncoderOptions options_;
  Preprocessing steps_;
  at::Tensor product_;
  std::optional<SparseCoder> coder_;
};

/// codes [n, atoms] -> signals [n, features], given the product of a model's dictionaries and its preprocessing.
[[nodiscard]] at::Tensor decoded(const SparseCodes& codes, const at::Tensor& atoms, const Preprocessing& steps);

/// A model with no preprocessing, and samples, that give the same codes and residual norms as these, sooner if the
/// samples are sparse.
[[nodiscard]] std::pair<Model, Source> reduced(Model model, const Source& samples);

/// All of `samples`, with the model's own encoder. The residuals are those of the preprocessed samples.
[[nodiscard]] Coding encode_all(const Model& model, const Source& samples);

}  // namespace ds2p
