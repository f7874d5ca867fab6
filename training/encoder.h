#pragma once

#include <cstdint>
#include <memory>

#include <ds2p/algorithms/coders.h>
#include <ds2p/core/model.h>
#include <ds2p/core/source.h>
#include <ds2p/data/preprocessing.h>

namespace ds2p {

namespace internal {
class ModelCoder;
}  // namespace internal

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
  std::shared_ptr<const internal::ModelCoder> coder_;
  Preprocessing steps_;
};

}  // namespace ds2p
