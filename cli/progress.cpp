#include <ds2p/cli/progress.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <memory>
#include <utility>

#include <indicators/progress_bar.hpp>
#include <unistd.h>

#include <ds2p/core/runtime/stopwatch.h>

namespace ds2p::internal {
namespace {

constexpr double kSecondsBetweenBars = 0.1;
constexpr double kSecondsBetweenLines = 10;
constexpr int kBarSteps = 1000;

std::string time_left(double left, double seconds) {
  return fmt::format("{:2.0f}%  about {:.0f} s left", 100 * seconds / (seconds + left), std::ceil(left));
}

class Display {
 public:
  Display(std::string name, std::ostream& stream) : name_(std::move(name)), stream_(stream) {
    namespace option = indicators::option;
    if (&stream != &std::cerr || isatty(STDERR_FILENO) == 0) return;
    bar_ = std::make_unique<indicators::ProgressBar>(option::BarWidth{16}, option::MaxProgress{kBarSteps},
                                                     option::PrefixText{name_ + " "}, option::Stream{stream});
  }

  void show(const Progress& progress) {
    const double now = clock_.seconds();
    const double spent = progress.summary.seconds;  // With what a resumed run had before.
    const StageSummary& stage = progress.summary.stages.back();
    if (stage.steps > 0 && progress.fraction > 0) left_ = countdown_.update(progress.fraction, spent);
    if (progress.stage_ends) {
      const std::string which = progress.stages > 1 ? fmt::format(", stage {}", progress.summary.stages.size()) : "";
      stream_ << (bar_ ? "\r\033[K" : "")
              << fmt::format("{}{}: {} ({} steps, {:.2f} s)\n", name_, which, stage.reason, stage.steps, stage.seconds);
    } else if (now - shown_at_ >= (bar_ ? kSecondsBetweenBars : kSecondsBetweenLines) && left_ > 0 && stage.steps > 0) {
      shown_at_ = now;
      draw(fmt::format("{}  residual {:.2g}", time_left(left_, spent), progress.step.measures.at("residual")),
           spent / (spent + left_));
    }
  }

 private:
  void draw(const std::string& status, double share) {
    if (!bar_) {
      stream_ << name_ << ": " << status << '\n';
      return;
    }
    bar_->set_option(indicators::option::PostfixText{status});
    bar_->set_progress(std::min(static_cast<int>(share * kBarSteps), kBarSteps - 1));
  }

  std::string name_;
  std::ostream& stream_;
  std::unique_ptr<indicators::ProgressBar> bar_;
  Stopwatch clock_;
  double shown_at_ = 0;
  Countdown countdown_;
  double left_ = 0;
};

}  // namespace

// It runs down with the clock, and is drawn toward the guesses of about the last fifth of the run so far.
double Countdown::update(double share, double seconds) {
  constexpr double kMemory = 0.2;
  const double passed = seconds - std::exchange(seconds_, seconds);
  const double guess = seconds * (1 - share) / share;
  left_ = std::lerp(std::max(left_ - passed, 0.0), guess, std::min(passed / (kMemory * seconds), 1.0));
  return left_;
}

Watch show_progress(const std::string& name, std::ostream& stream, const std::atomic<bool>& interrupt) {
  return {[display = std::make_shared<Display>(name, stream)](const Progress& progress) { display->show(progress); },
          &interrupt};
}

std::function<void(double)> show_share(std::ostream& stream) {
  return [&stream, clock = Stopwatch(), shown_at = 0.0](double share) mutable {
    const double now = clock.seconds();
    if (share >= 1) {
      clock = Stopwatch();
      shown_at = 0;
    } else if (now - shown_at >= kSecondsBetweenLines) {
      shown_at = now;
      stream << time_left(now * (1 - share) / share, now) << '\n';
    }
  };
}

}  // namespace ds2p::internal
