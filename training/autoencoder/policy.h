#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <torch/optim/adam.h>

#include <ds2p/core/learning/learner.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/core/sparse_codes.h>
#include <ds2p/models/autoencoder.h>

namespace ds2p::internal {

/// One trip of a batch through the autoencoder. In a team, all but the `residuals` are of the whole batch.
struct Pass {
  const Division& division;
  SparseCodes codes;               ///< Layer 1's.
  std::vector<at::Tensor> layers;  ///< Every layer's dense codes, on the device.
  at::Tensor residuals;            ///< [own, features], on the device.
  at::Tensor norms;                ///< [n] float64: of the residuals.
  at::Tensor counted;              ///< [n] float64: what each norm counted for in the loss.
};

/// Steers the training of an autoencoder, in the order of these methods. As they stand here, they leave plain Adam.
class TrainingPolicy {
 public:
  virtual ~TrainingPolicy() = default;

  /// How many different samples there are. It is not called for a stream.
  virtual void set_population(int64_t /*samples*/) {}
  /// Adam's settings for the dictionary of `layer`, or with none for the other parameters.
  [[nodiscard]] virtual torch::optim::AdamOptions adam(std::optional<int64_t> /*layer*/) const { return {}; }

  /// Sets the encoder's options for the next step, after so many.
  virtual void plan(SparseAutoencoderImpl& /*module*/, int64_t /*steps*/) const {}
  /// Layer 1's codes of this process's `input` [own, features]. `sparse`, if it is set, is a copy of them on the host.
  struct Codes {
    at::Tensor dense;
    std::optional<SparseCodes> sparse = std::nullopt;
  };
  [[nodiscard]] virtual Codes encode(const SparseAutoencoderImpl& module, const at::Tensor& input,
                                     const Division& /*division*/) {
    return {module.encode(input)};
  }
  /// The whole batch's residual norms [n] float64 -> what they count for in the loss.
  [[nodiscard]] virtual at::Tensor counted(const at::Tensor& norms) { return norms; }
  /// May change the gradients before Adam takes them. Returns the learning rate, as a share of its first value.
  [[nodiscard]] virtual double before_update(const Dictionaries& /*dictionaries*/, const Pass& /*pass*/) { return 1; }
  /// May change the atoms before they are projected, and adds to the `report`.
  virtual void after_update(const Dictionaries& /*dictionaries*/, const Pass& /*pass*/, Step& /*report*/) {}

  virtual void exchange(State& /*state*/) {}
};

}  // namespace ds2p::internal
