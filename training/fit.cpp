#include <ds2p/training/fit.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/parallel.h>
#include <ds2p/core/random.h>

namespace ds2p {
namespace {

// Shuffled epochs end to end, cut into equal batches, so that no batch is a short remainder.
class Batches {
 public:
  Batches(Source samples, std::optional<int64_t> size, int64_t seed)
      : samples_(std::move(samples)), size_(size), seed_(seed) {}

  Source next() {
    if (!size_) return samples_;
    const int64_t count = std::min(*size_, samples_.size());
    if (queue_.size(0) < count)
      queue_ = at::cat({queue_, permutation(samples_.size(), Random(seed_, "epoch", epochs_++))});
    const at::Tensor picked = queue_.slice(0, 0, count);
    queue_ = queue_.slice(0, count);
    return samples_.subset(picked).cached();
  }

 private:
  Source samples_;
  std::optional<int64_t> size_;
  int64_t seed_;
  int64_t epochs_ = 0;
  at::Tensor queue_ = at::empty({0}, at::kLong);
};

class Loop {
 public:
  Loop(Learner& learner, const Limits& limits, const Watch& watch, Stopwatch clock)
      : learner_(learner), limits_(limits), watch_(watch), clock_(clock) {}

  Summary run(const Source& data, int64_t seed) {
    Source samples = data;
    for (int64_t stage = 0; stage < learner_.stages(); ++stage) {
      began_ = summary_.seconds;
      // Time that one stage leaves goes to the later ones.
      if (limits_.seconds) allowance_ = (*limits_.seconds - began_) / static_cast<double>(learner_.stages() - stage);
      samples = learner_.begin_stage(samples);
      run_stage(Batches(samples, learner_.batch_size(), seed), samples.size(), data.size());
      if (summary_.stop() == Stop::kInterrupted || summary_.stop() == Stop::kDiverged) break;
    }
    return summary_;
  }

 private:
  void run_stage(Batches batches, int64_t stage_size, int64_t data_size) {
    StageSummary& stage = summary_.stages.emplace_back();
    const double earlier_passes = summary_.passes;
    int64_t seen = 0;
    for (Step step; !conclude(step);) {
      const Source batch = batches.next();
      try {
        step = learner_.step(batch);
      } catch (const Divergence& error) {
        stop(Stop::kDiverged, fmt::format("diverged at step {}: {}", stage.steps + 1, error.what()));
        notify({}, true);
        return;
      }
      seen += batch.size();
      ++stage.steps;
      ++summary_.steps;
      stage.epochs = static_cast<double>(seen) / static_cast<double>(stage_size);
      summary_.passes = earlier_passes + static_cast<double>(seen) / static_cast<double>(data_size);
    }
  }

  // Tells the observer, and returns whether the stage is over.
  bool conclude(const Step& step) {
    summary_.seconds = clock_.seconds();
    summary_.stages.back().seconds = summary_.seconds - began_;
    const bool over = should_stop(step);
    notify(step, over);
    return over;
  }

  bool should_stop(const Step& step) {
    const StageSummary& stage = summary_.stages.back();
    if (watch_.interrupt != nullptr && *watch_.interrupt) return stop(Stop::kInterrupted, "interrupted");
    if (limits_.convergence && step.converged) return stop(Stop::kConverged, *step.converged);
    if (limits_.steps && stage.steps >= *limits_.steps)
      return stop(Stop::kStepLimit, fmt::format("reached the limit of {} steps", *limits_.steps));
    if (limits_.epochs && stage.epochs >= *limits_.epochs)
      return stop(Stop::kEpochLimit, fmt::format("reached the limit of {} epochs", *limits_.epochs));
    // Every layer gets a step, however late its turn comes.
    if (allowance_ && stage.steps > 0 && stage.seconds >= *allowance_)
      return stop(Stop::kTimeLimit, "reached the time limit");
    return false;
  }

  bool stop(Stop cause, std::string reason) {
    summary_.stages.back().stop = cause;
    summary_.stages.back().reason = std::move(reason);
    return true;
  }

  void notify(const Step& step, bool stage_ends) {
    if (!watch_.observe) return;
    const StageSummary& stage = summary_.stages.back();
    double share = limits_.convergence ? step.progress : 0;
    if (limits_.steps) share = std::max(share, static_cast<double>(stage.steps) / static_cast<double>(*limits_.steps));
    if (limits_.epochs) share = std::max(share, stage.epochs / static_cast<double>(*limits_.epochs));
    if (allowance_) share = std::max(share, stage.seconds / *allowance_);
    const double stages_done =
        static_cast<double>(summary_.stages.size() - 1) + (stage_ends ? 1 : std::min(share, 1.0));
    clock_.pause_for([&] {
      watch_.observe({learner_, summary_, step, stages_done / static_cast<double>(learner_.stages()), stage_ends});
    });
  }

  Learner& learner_;
  const Limits& limits_;
  const Watch& watch_;
  Stopwatch clock_;
  Summary summary_;
  double began_ = 0;
  std::optional<double> allowance_;
};

}  // namespace

Summary fit(Learner& learner, const Source& data, const Limits& limits, int64_t seed, const Watch& watch,
            Stopwatch clock) {
  const SerialScope serial;
  return Loop(learner, limits, watch, clock).run(data, seed);
}

}  // namespace ds2p
