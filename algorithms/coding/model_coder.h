#pragma once

#include <cstdint>
#include <optional>

#include <ds2p/algorithms/coders.h>
#include <ds2p/core/model.h>

namespace ds2p::internal {

/// The options of the coder in use, unless that is the unrolled one.
[[nodiscard]] std::optional<CoderOptions> direct_coder(const EncoderOptions& options);

/// Prepares the dictionary for just these signals. Shapes are as for `omp`.
[[nodiscard]] SparseCodes encode_once(const at::Tensor& dictionary, const at::Tensor& signals,
                                      const CoderOptions& options, const at::Tensor& missing);

/// A model's own coder, for signals that have been through its preprocessing.
class ModelCoder {
 public:
  /// `expected_signals`, in all, decides how much preparation pays.
  ModelCoder(const Model& model, int64_t expected_signals);

  /// signals [n, features] on any device, and a mask or nothing -> codes [n, atoms] in the model's type, on the CPU.
  [[nodiscard]] SparseCodes encode(const at::Tensor& signals, const at::Tensor& missing = {}) const;

  /// The product of the dictionaries, on the CPU.
  [[nodiscard]] const at::Tensor& atoms() const { return product_; }

 private:
  [[nodiscard]] SparseCodes with_omp_where_better(const at::Tensor& rows, const at::Tensor& missing,
                                                  const SparseCodes& codes) const;

  Dictionaries dictionaries_;
  EncoderOptions options_;
  at::Tensor product_;
  std::optional<SparseCoder> coder_;
};

}  // namespace ds2p::internal
