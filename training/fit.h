/// The one loop that drives every learner. It owns batches, limits, time and interruption.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ds2p/core/learner.h>
#include <ds2p/core/runtime/state.h>

namespace ds2p {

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
  const Learner& learner;
  const Summary& summary;  ///< Its last stage is the one under way.
  const Step& step;        ///< With no measures when a stage begins.
  double fraction;         ///< How much of the whole run is behind, by the limits or the learner's own guess.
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
  /// are
  /// refused, except for larger limits.
  Checkpoint resume = {};
  /// What identifies the data and the start, for a caller that knows. Left out, saving or resuming takes a hash of
  /// both.
  std::optional<std::string> inputs = std::nullopt;
};

/// Seconds since it was made, less those for which it was paused.
class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  void set(double seconds) {
    start_ = Clock::now() - std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
  }

  void pause_for(const std::function<void()>& action) {
    const Clock::time_point paused = Clock::now();
    action();
    start_ += Clock::now() - paused;
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Runs `learner` on `data`, whose rms norm is 1. `seed` shuffles mini-batches. `clock` may already have counted the
/// making of the learner.
Summary fit(Learner& learner, const Source& data, const Limits& limits, int64_t seed, const Watch& watch = {},
            Stopwatch clock = {});

}  // namespace ds2p
