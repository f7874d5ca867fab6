#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <ds2p/core/model.h>
#include <ds2p/core/progress.h>
#include <ds2p/core/source.h>

namespace ds2p::internal {

class State;

/// Thrown by a step that went wrong. The learner's model stays the last good one.
class Divergence : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What the fit loop drives. A learner owns its parameters and schedules; the loop owns batches, limits and time.
class Learner {
 public:
  virtual ~Learner() = default;

  [[nodiscard]] virtual int64_t stages() const { return 1; }
  /// How much of a time limit a stage deserves, beside the others.
  [[nodiscard]] virtual double weight_of(int64_t /*stage*/) const { return 1; }
  /// Starts the next stage, given the samples of the one before (at first the data), and returns its own.
  /// If that is cancelled, the model stays the one before.
  virtual Source begin_stage(const Source& previous) { return previous; }

  /// Whether the model has all its layers, so that a run that is out of time can leave the later stages out.
  [[nodiscard]] virtual bool is_whole() const { return false; }
  /// Signals in one step, or none if each step takes all the stage's samples, in the same order.
  [[nodiscard]] virtual std::optional<int64_t> batch_size() const { return std::nullopt; }
  virtual Step step(const Source& batch) = 0;

  /// A snapshot that later steps leave alone.
  [[nodiscard]] virtual Model model() const = 0;

  /// What its stages were given, for the same samples as its model, which must not fall behind them.
  [[nodiscard]] virtual std::vector<Dictionaries> earlier_atoms() const { return {}; }

  /// Saves or restores all that steps have changed since the stage began. A run is resumed by beginning each stage
  /// again and restoring its last state, so `begin_stage` may depend on nothing else.
  virtual void exchange(State& state) = 0;
};

}  // namespace ds2p::internal
