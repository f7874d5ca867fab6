/// Limits on a run, and ways to follow, stop and resume it.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ds2p/core/model.h>

namespace ds2p {

using NamedTensors = std::map<std::string, at::Tensor>;
/// The state of a run after the last step of each stage so far.
using Checkpoint = std::vector<NamedTensors>;

/// What one update saw. Signals reach a learner divided by their rms norm, so every measure is relative to that.
/// Only "lambda" reaches the caller of `learn` in the data's units, as the option is.
struct Step {
  /// "residual" (the rms norm of what the codes leave) and "nonzeros" (their mean count), and any others.
  std::map<std::string, double> measures;
  /// Why more steps would not help, once that is so.
  std::optional<std::string> converged = std::nullopt;
  /// From 0 to 1: the learner's guess at how much of the stage is behind it.
  double progress = 0;
};

struct Limits {
  std::optional<int64_t> steps = std::nullopt;
  std::optional<int64_t> epochs = std::nullopt;
  std::optional<double> seconds = std::nullopt;
  bool convergence = true;

  static void describe(auto& field) {
    field("steps", &Limits::steps, AtLeast{0}, "Most updates of the dictionary, in each stage.");
    field("epochs", &Limits::epochs, AtLeast{0}, "Most passes over the samples, in each stage.");
    field("seconds", &Limits::seconds, Above{0}, "Most time for the whole run, shared out among its stages.");
    field("convergence", &Limits::convergence, Any{}, "Stop before a limit once more steps would not help.");
  }
};

enum class Stop : uint8_t { kConverged, kStepLimit, kEpochLimit, kTimeLimit, kInterrupted, kDiverged };
constexpr std::array<std::string_view, 6> names(Stop /*tag*/) {
  return {"converged", "step limit", "epoch limit", "time limit", "interrupted", "diverged"};
}

struct StageSummary {
  Stop stop = Stop::kConverged;
  std::string reason;
  int64_t steps = 0;
  double epochs = 0;
  double seconds = 0;

  static void describe(auto& field) {
    field("stop", &StageSummary::stop, Any{}, "What ended the stage.");
    field("reason", &StageSummary::reason, Any{}, "The same in words.");
    field("steps", &StageSummary::steps, Any{}, "Updates of the dictionary.");
    field("epochs", &StageSummary::epochs, Any{}, "Passes over the stage's own samples.");
    field("seconds", &StageSummary::seconds, Any{}, "Time, without that of observers.");
  }
};

/// Totals over the stages so far.
struct Summary {
  std::vector<StageSummary> stages;
  int64_t steps = 0;
  double passes = 0;  ///< Samples seen, over the size of the data.
  double seconds = 0;

  static void describe(auto& field) {
    field("stages", &Summary::stages, Any{}, "Each stage that was begun.");
    field("steps", &Summary::steps, Any{}, "Updates of the dictionary.");
    field("passes", &Summary::passes, Any{}, "Samples seen, over the size of the data.");
    field("seconds", &Summary::seconds, Any{}, "Time, without that of observers.");
  }

  [[nodiscard]] Stop stop() const { return stages.back().stop; }
};

/// What an observer sees: when a stage begins, and after each step.
struct Progress {
  std::function<Model()> model;  ///< Takes a snapshot of the model so far.
  int64_t stages;                ///< In the whole run.
  bool in_batches;               ///< Whether a step takes only some of the samples.
  const Summary& summary;        ///< Its last stage is the one under way.
  const Step& step;              ///< With no measures when a stage begins.
  double fraction;  ///< A guess at how much of the whole run's time is behind. It can fall as well as rise.
  bool stage_ends;
};

struct Watch {
  std::function<void(const Progress&)> observe = nullptr;
  const std::atomic<bool>* interrupt = nullptr;  ///< Set it, from any thread, to stop within a moment.

  /// Called before the first step, at intervals, on an interruption and at the end.
  std::function<void(const Checkpoint&)> save = nullptr;
  /// Left out, 2 s, or longer if saving would take over a fiftieth of the time.
  std::optional<double> seconds_between_saves = std::nullopt;
  /// Go on from here, to the very model of a run that was never stopped. Other data, another start and other options
  /// are refused, except for larger limits.
  Checkpoint resume = {};
  /// What identifies the data and the start, for a caller that knows. Left out, saving or resuming takes a hash of
  /// both.
  std::optional<std::string> inputs = std::nullopt;
};

}  // namespace ds2p
