/// The last phase of the autoencoder's training on data that is all but exactly sparse. As λ → 0, the gradient through
/// the encoder becomes that of least squares on the codes' supports. Taking that limit at once saves the long unrolls
/// of a tiny λ, and leaves an atom's error no tiny extra entries to hide behind.
#pragma once

#include <cstdint>

#include <ds2p/core/learning/plateau.h>
#include <ds2p/core/model.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/core/storage/state.h>

namespace ds2p::internal {

class Debiasing {
 public:
  /// The λ at which it takes over, for signals with an rms norm of 1.
  static constexpr double kLambda = 3e-3;

  /// `window` is the samples over which progress is judged.
  Debiasing(const Shape& shape, double window);

  /// This process's signals [n, features] and their codes [n, atoms] -> the codes, refitted without their tiny entries.
  [[nodiscard]] SparseCodes refit(const at::Tensor& atoms, const at::Tensor& signals, const SparseCodes& codes,
                                  const Division& division);

  /// Takes the residual norms [n] float64 of the whole batch that was last refitted, and returns them with those of
  /// miscoded samples cut down.
  [[nodiscard]] at::Tensor clip(const at::Tensor& residuals);

  /// Whether the worst atom's users have stopped improving, and their usual residual.
  [[nodiscard]] bool settled() const { return settled_; }
  [[nodiscard]] double worst() const { return worst_; }
  /// Whether so many of the last batch's samples were miscoded that the data must have changed.
  [[nodiscard]] bool lost() const { return lost_; }

  void exchange(State& state);

 private:
  double budget_;
  bool nonnegative_;
  double window_;
  SparseCodes batch_;
  bool lost_ = false;

  at::Tensor usual_;  // [atoms] float64: a running median of the residuals of each atom's users.
  at::Tensor uses_;   // [atoms] int64, in this window.
  double seen_ = 0;
  double worst_ = 1;
  Plateau plateau_;
  bool settled_ = false;
};

}  // namespace ds2p::internal
