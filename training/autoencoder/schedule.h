/// How λ and the learning rate change as the autoencoder trains. It sees residuals and code sizes, never a truth.
/// docs/methods.md explains the rules.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <ds2p/algorithms/method_options.h>
#include <ds2p/core/learning/plateau.h>
#include <ds2p/core/model.h>
#include <ds2p/core/sparse_codes.h>
#include <ds2p/core/storage/state.h>
#include <ds2p/training/autoencoder/debiasing.h>

namespace ds2p::internal {

/// Sums over the samples of one or more batches.
struct Usage {
  double samples = 0;
  double squared_residual = 0;
  double nonzeros = 0;
  /// [atoms] of one batch: how many codes lean on each atom, among those above the budget and among the others.
  at::Tensor dense_uses = {};
  at::Tensor sparse_uses = {};

  [[nodiscard]] static Usage of(const SparseCodes& codes, double squared_residual, int64_t budget);

  Usage& operator+=(const Usage& other);
  [[nodiscard]] double residual() const;
  void exchange(State& state);
};

/// Time is counted in windows: the samples over which the average atom is used 24 times. So the schedule needs no
/// epochs, and serves a stream as well.
class TrainingSchedule {
 public:
  /// Signals have an rms norm of 1 and the type `dtype`. `fixed_lambda` is layer 1's, if the user gave one.
  TrainingSchedule(const AutoencoderOptions& options, const Shape& shape, int64_t features, at::ScalarType dtype,
                   std::optional<double> fixed_lambda);

  void observe(const Usage& batch);
  /// Whether λ has fallen far enough for `Debiasing`, with no atom lagging.
  [[nodiscard]] bool ready_to_debias() const;
  /// In place of `observe` while it is under way: λ rests, and the rate falls once `debiasing` has settled.
  void observe(const Usage& batch, const Debiasing& debiasing);
  void exchange(State& state);

  [[nodiscard]] double window() const { return window_; }
  /// Layer 1's λ.
  [[nodiscard]] double lambda() const { return lambda_; }
  /// The λ of the other layers, as a share of layer 1's.
  [[nodiscard]] double upper_share() const;
  /// The learning rate, as a share of its first value.
  [[nodiscard]] double rate() const { return rate_; }
  [[nodiscard]] double progress() const;
  [[nodiscard]] const std::optional<std::string>& converged() const { return converged_; }

 private:
  void steer_lambda(const Usage& batch);
  void cool(const Usage& batch);
  void decay(const Usage& period);
  void close_period(const Usage& period);

  Schedule kind_;
  double decay_;
  bool projects_;
  bool lambda_is_fixed_;
  double budget_;
  double window_;
  double noise_share_;
  // Each layer past the second shortens the encoder's steps, and adds slow trade-offs between layers.
  double slowness_;
  double least_lambda_;

  double lambda_;
  double rate_ = 1;
  double residual_ = 1;        // Smoothed.
  double crowding_ = 1;        // How far the budget holds λ above the noise.
  at::Tensor dense_streaks_;   // For each atom, how many of its latest users in a row had dense codes.
  at::Tensor lagged_windows_;  // For each atom, how long it has lagged in all.
  int64_t laggards_ = 0;
  bool reached_rounding_ = false;
  double seen_ = 0;
  double cooling_samples_ = 0;  // How long the rate takes to fall to zero, once it has begun to.
  Usage period_;
  Plateau plateau_;
  std::optional<std::string> converged_;
};

}  // namespace ds2p::internal
