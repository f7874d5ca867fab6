#pragma once

#include <cstdint>
#include <optional>

#include <ds2p/core/learning/learner.h>
#include <ds2p/core/sparse_codes.h>

namespace ds2p::internal {

/// A learner of one dictionary: what a pipeline runs once for each layer.
class LayerLearner : public Learner {
 public:
  /// [atoms, features], with unit rows.
  [[nodiscard]] virtual const at::Tensor& dictionary() const = 0;
  [[nodiscard]] virtual EncoderOptions encoder() const = 0;
  /// Recent codes of all the stage's samples, if it keeps any.
  [[nodiscard]] virtual std::optional<SparseCodes> last_codes() const { return std::nullopt; }
  /// The atoms [m, features] that the data vouches for, and that another layer may therefore be learnt from.
  [[nodiscard]] virtual at::Tensor trusted_atoms() const { return dictionary(); }

  [[nodiscard]] Model model() const override { return {{dictionary()}, encoder()}; }
};

}  // namespace ds2p::internal
