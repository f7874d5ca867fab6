#include <ds2p/training/loop/fit.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/random.h>
#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/core/runtime/parallel.h>

namespace ds2p::internal {
namespace {

constexpr double kLeastSecondsBetweenSaves = 2;
constexpr double kTimeForEachSave = 50;

// Shuffled epochs end to end, cut into equal batches, so that no batch is a short remainder.
class Batches {
 public:
  Batches(Source samples, std::optional<int64_t> size, int64_t seed)
      : samples_(std::move(samples)), size_(size), seed_(seed) {}

  [[nodiscard]] int64_t population() const { return samples_.size(); }
  [[nodiscard]] int64_t size() const { return std::min(size_.value_or(population()), population()); }

  Source of_step(int64_t step) {
    if (!size_) return samples_;
    const int64_t epoch = step * size() / population();
    const int64_t begin = step * size() % population();
    at::Tensor picked = order_of(epoch).slice(0, begin, begin + size());
    if (picked.numel() < size()) picked = at::cat({picked, order_of(epoch + 1).slice(0, 0, size() - picked.numel())});
    return samples_.subset(picked).cached();
  }

 private:
  at::Tensor order_of(int64_t epoch) {
    if (std::exchange(epoch_, epoch) != epoch) order_ = permutation(population(), Random(seed_, "epoch", epoch));
    return order_;
  }

  Source samples_;
  std::optional<int64_t> size_;
  int64_t seed_;
  int64_t epoch_ = -1;
  at::Tensor order_;
};

class Loop {
 public:
  Loop(Learner& learner, const Limits& limits, const Watch& watch, Stopwatch clock)
      : learner_(learner), limits_(limits), watch_(watch), clock_(clock), checkpoint_(watch.resume) {}

  Summary run(const Source& data, int64_t seed) {
    division_ = data.division();
    Source samples = data;
    for (int64_t stage = 0; stage < learner_.stages(); ++stage) {
      began_ = summary_.seconds;
      // Time that one stage leaves goes to the later ones.
      if (limits_.seconds) allowance_ = (*limits_.seconds - began_) * learner_.weight_of(stage) / weight_from(stage);
      // A stage that is being resumed has had its time.
      const bool optional = learner_.is_whole() && stage >= std::ssize(checkpoint_);
      if (!finish_in_time(optional, [&] { samples = learner_.begin_stage(samples); })) {
        end_early();
        break;
      }
      run_stage(Batches(samples, learner_.batch_size(), seed), data.size());
      if (summary_.stop() == Stop::kInterrupted || summary_.stop() == Stop::kDiverged) break;
    }
    return summary_;
  }

  void exchange(State& state) {
    state("summary", summary_);
    state("converged", converged_);
    state("learner", learner_);
  }

 private:
  // Of that stage and the later ones.
  [[nodiscard]] double weight_from(int64_t first) const {
    double total = 0;
    for (int64_t stage = first; stage < learner_.stages(); ++stage) total += learner_.weight_of(stage);
    return total;
  }

  void run_stage(Batches batches, int64_t data_size) {
    const double earlier_passes = summary_.passes;
    for (bool over = open_stage(); !over;) {
      StageSummary& stage = summary_.stages.back();
      Step step;
      try {
        if (!finish_in_time(true, [&] { step = learner_.step(batches.of_step(stage.steps)); })) {
          abandon_step();
          return;
        }
      } catch (const Divergence& error) {
        stop(Stop::kDiverged, fmt::format("diverged at step {}: {}", stage.steps + 1, error.what()));
        notify({}, true);
        return;
      }
      ++summary_.steps;
      const auto seen = static_cast<double>(++stage.steps * batches.size());
      stage.epochs = seen / static_cast<double>(batches.population());
      summary_.passes = earlier_passes + seen / static_cast<double>(data_size);
      over = conclude(step);
    }
  }

  // A team's processes would each stop at another point of a step, so they finish it.
  bool finish_in_time(bool optional, const std::function<void()>& work) {
    if (!optional || division_.team()) return finish_by(nullptr, work);
    // However late its turn comes, a stage has time for a short step.
    constexpr double kLeastSeconds = 0.1;
    std::optional<double> left = limits_.seconds;
    if (left) left = std::max(*left + Deadline::kMoment - clock_.seconds(), kLeastSeconds);
    const Deadline deadline(left, watch_.interrupt);
    return finish_by(&deadline, work);
  }

  [[nodiscard]] bool interrupted() const { return watch_.interrupt != nullptr && *watch_.interrupt; }

  void stop_for_time_or_interrupt() {
    summary_.seconds = clock_.seconds();
    if (interrupted()) {
      stop(Stop::kInterrupted, "interrupted");
    } else {
      stop(Stop::kTimeLimit, "reached the time limit");
    }
  }

  // With the last state that was kept.
  void end_early() {
    stop_for_time_or_interrupt();
    if (watch_.save && unsaved_) watch_.save(checkpoint_);
  }

  // The model is still sound, but the state is that of half a step. After an interruption it is not kept, so that
  // resuming gives the very bits of a run that never stopped. A time limit does not promise that.
  void abandon_step() {
    stop_for_time_or_interrupt();
    summary_.stages.back().seconds = summary_.seconds - began_;
    notify({}, true);
    if (summary_.stop() == Stop::kInterrupted) {
      end_early();
    } else {
      keep_state(true);
    }
  }

  // Returns whether the stage is over before any step.
  bool open_stage() {
    const size_t index = summary_.stages.size();
    if (index >= checkpoint_.size()) {
      summary_.stages.emplace_back();
      return conclude({});
    }
    State::restore(checkpoint_[index], *this);
    require(summary_.stages.size() == index + 1, "the checkpoint's stages are out of order");
    clock_.set(summary_.seconds);
    saved_at_ = summary_.seconds;
    if (reached_an_end()) return true;
    // It was stopped here, or a larger limit lets it go on. What later stages made of it no longer holds.
    checkpoint_.resize(index + 1);
    return false;
  }

  // The state is taken at the end of every stage, and passed on when a save is due.
  void keep_state(bool stage_ends) {
    const bool run_ends =
        stage_ends && (summary_.stop() == Stop::kInterrupted || std::ssize(summary_.stages) == learner_.stages());
    const double interval =
        watch_.seconds_between_saves.value_or(std::max(kLeastSecondsBetweenSaves, kTimeForEachSave * save_seconds_));
    const bool due = run_ends || checkpoint_.empty() || summary_.seconds - saved_at_ >= interval;
    if (!watch_.save || !(due || stage_ends)) return;
    clock_.pause_for([&] {
      const Stopwatch saving;
      checkpoint_.resize(summary_.stages.size());
      checkpoint_.back() = State::save(*this);
      unsaved_ = !due;
      if (!due) return;
      watch_.save(checkpoint_);
      saved_at_ = summary_.seconds;
      save_seconds_ = saving.seconds();
    });
  }

  // Tells the observer, and returns whether the stage is over.
  bool conclude(const Step& step) {
    // A team goes by its leader's clock, and stops if any process is asked to.
    const at::Tensor news = at::tensor({leads(division_.team()) ? clock_.seconds() : 0, interrupted() ? 1.0 : 0.0});
    division_.sum(news);
    summary_.seconds = news[0].item<double>();
    summary_.stages.back().seconds = summary_.seconds - began_;
    converged_ = step.converged;
    const bool over = news[1].item<double>() > 0 ? stop(Stop::kInterrupted, "interrupted") : reached_an_end();
    notify(step, over);
    keep_state(over);
    return over;
  }

  bool reached_an_end() {
    const StageSummary& stage = summary_.stages.back();
    if (limits_.convergence && converged_) return stop(Stop::kConverged, *converged_);
    if (limits_.steps && stage.steps >= *limits_.steps)
      return stop(Stop::kStepLimit, fmt::format("reached the limit of {} steps", *limits_.steps));
    if (limits_.epochs && stage.epochs >= *limits_.epochs)
      return stop(Stop::kEpochLimit, fmt::format("reached the limit of {} epochs", *limits_.epochs));
    // Every layer gets its try at a step, however late its turn comes.
    if (allowance_ && (stage.steps > 0 || stage.stop == Stop::kTimeLimit) && stage.seconds >= *allowance_)
      return stop(Stop::kTimeLimit, "reached the time limit");
    return false;
  }

  bool stop(Stop cause, std::string reason) {
    summary_.stages.back().stop = cause;
    summary_.stages.back().reason = std::move(reason);
    return true;
  }

  // With a `share` of the stage done. A stage is taken to last as its weight suggests, until it shows its own pace.
  [[nodiscard]] double seconds_left(double share) const {
    constexpr double kShareToShow = 0.1;
    const int64_t index = std::ssize(summary_.stages) - 1;
    const double later = weight_from(index + 1);
    const double earlier = weight_from(0) - weight_from(index);
    const double spent = summary_.stages.back().seconds;
    const double own =
        index == 0 ? spent / std::max(share, kShareToShow / 10)
                   : (spent + kShareToShow * began_ * learner_.weight_of(index) / earlier) / (share + kShareToShow);
    const double rest = own * (1 - share);
    const double left = rest + (summary_.seconds + rest) * later / (weight_from(0) - later);
    return limits_.seconds ? std::clamp(*limits_.seconds - summary_.seconds, 0.0, left) : left;
  }

  void notify(const Step& step, bool stage_ends) {
    if (!watch_.observe) return;
    const StageSummary& stage = summary_.stages.back();
    double share = limits_.convergence ? step.progress : 0;
    if (limits_.steps) share = std::max(share, static_cast<double>(stage.steps) / static_cast<double>(*limits_.steps));
    if (limits_.epochs) share = std::max(share, stage.epochs / static_cast<double>(*limits_.epochs));
    if (allowance_) share = std::max(share, stage.seconds / *allowance_);
    const double left = seconds_left(stage_ends ? 1 : std::min(share, 1.0));
    clock_.pause_for([&] {
      watch_.observe({[&] { return learner_.model(); }, learner_.stages(), learner_.batch_size().has_value(), summary_,
                      step, left > 0 ? summary_.seconds / (summary_.seconds + left) : stage_ends, stage_ends});
    });
  }

  Learner& learner_;
  const Limits& limits_;
  const Watch& watch_;
  Stopwatch clock_;
  Division division_;
  Checkpoint checkpoint_;
  bool unsaved_ = false;
  double saved_at_ = 0;
  double save_seconds_ = 0;
  Summary summary_;
  std::optional<std::string> converged_;
  double began_ = 0;
  std::optional<double> allowance_;
};

}  // namespace

Summary fit(Learner& learner, const Source& data, const Limits& limits, int64_t seed, const Watch& watch,
            Stopwatch clock) {
  const SerialScope serial;
  return Loop(learner, limits, watch, clock).run(data, seed);
}

}  // namespace ds2p::internal
