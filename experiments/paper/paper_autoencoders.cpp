// Fig. 6: the paper's recipe for the autoencoder, beside ours.
#include <algorithm>

#include <ds2p/experiments/paper/paper_parts.h>
#include <ds2p/report/sections/traces.h>
#include <ds2p/report/sections/verdict.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kRecipeEpochs = 2;
constexpr int64_t kQuickRecipeSteps = 4;
constexpr int64_t kQuickDefaultSteps = 40;
constexpr int64_t kFixedLambdaEpochs = 6;
constexpr double kFixedLambda = 0.1;
// Errors within this factor of each other count as the same.
constexpr double kAlike = 2;

Run trained(const PaperJob& job, const char* config, const std::string& name, std::vector<Json> patches) {
  patches.push_back({{"name", name}, {"method", "autoencoder"}});
  Run run = train(job.instance(config, patches), job.out.inside(name), job.watch);
  if (run.summary.training.stop() == Stop::kInterrupted) throw Interruption();
  return run;
}

bool alike(double error, double other) { return std::max(error / other, other / error) <= kAlike; }

double worst_of(const std::vector<AtomErrors>& layers) {
  return std::ranges::max(layers, {}, &AtomErrors::worst).worst;
}

std::string ending_of(const Run& run) {
  const TracePoint& last = run.trace.back();
  const int64_t steps = run.summary.training.steps;
  return fmt::format("{}, with errors of {} in layer 1 and {} in layer 2",
                     run.summary.training.stop() == Stop::kDiverged ? fmt::format("diverges at step {}", steps + 1)
                                                                    : fmt::format("ends after {} steps", steps),
                     brief(last.layers[0].worst), brief(last.layers[1].worst));
}

bool ends_as_in_paper(const Run& run) {
  return run.summary.training.stop() != Stop::kDiverged && alike(run.trace.back().layers[0].worst, 0.2) &&
         alike(run.trace.back().layers[1].worst, 0.1);
}

// The error half-way through a run, over that at its end.
double late_gain(const Run& run) {
  const TracePoint& last = run.trace.back();
  const auto middle = std::ranges::lower_bound(run.trace, last.step / 2, {}, &TracePoint::step);
  return worst_of(middle->layers) / worst_of(last.layers);
}

}  // namespace

void add_autoencoders(Page& page, const PaperJob& job) {
  const PaperOptions& options = job.options;
  const Json cut = options.quick && !options.recipe_epochs
                       ? patch_at("limits.steps", kQuickRecipeSteps)
                       : patch_at("limits.epochs", options.recipe_epochs.value_or(kRecipeEpochs));
  const Json brevity = patch_at("limits.steps", options.quick ? Json(kQuickDefaultSteps) : Json());
  const Json held{{"lambda", kFixedLambda}, {"limits", {{"epochs", kFixedLambdaEpochs}, {"convergence", false}}}};
  const std::vector<Run> runs{trained(job, "paper-autoencoder", "recipe", {cut}),
                              trained(job, "paper", "fixed-lambda", {brevity, held}),
                              trained(job, "paper", "default", {brevity})};
  const Run& recipe = runs[0];
  const Run& fixed = runs[1];
  const Run& ours = runs[2];

  page.heading("Fig. 6: the autoencoder");
  page.note(fmt::format(
      "The recipe is the paper's: 1,000 iterations with a step of 0.1, λ = 0.01 throughout, and Adam at 0.1 on batches "
      "of 40. The paper leaves out λ for layer 1 and how its thresholds scale, so those are our reading. The other two "
      "are our default, with λ held at {} and with λ falling. Layer 1 is scored after it is cut to its sparsity.",
      kFixedLambda));
  if (options.recipe_epochs != 150 && recipe.summary.training.stop() != Stop::kDiverged) {
    page.caution(
        fmt::format("The paper trains for 150 epochs, and the recipe here is cut at {}. Over the second half of that "
                    "its error fell "
                    "by a factor of {}. Pass --recipe-epochs 150 for the whole.",
                    brief(recipe.summary.training.passes), brief(late_gain(recipe))));
  }
  page.add(trace_chart(runs, "Fig. 6: error by epoch", &TracePoint::passes, {"error of the worst atom", true},
                       layer_errors));
  page.claim("The recipe brings the error, in 150 epochs, from 0.5 to about 0.2 in layer 1 and 0.1 in layer 2.",
             fmt::format("As written, it {}.", ending_of(recipe)), ends_as_in_paper(recipe));
  constexpr double kHundredTimesAltMin = 1e-3;
  page.claim("With λ held fixed the error levels off, orders of magnitude above AltMinDict's.",
             fmt::format("With λ held, our learner {}. The second half of that run lowers the error by a factor of {}.",
                         ending_of(fixed), brief(late_gain(fixed))),
             fixed.summary.training.stop() != Stop::kDiverged && late_gain(fixed) < kAlike &&
                 worst_of(fixed.trace.back().layers) > kHundredTimesAltMin);
  page.claim("A λ that falls ought to remove that floor. The paper does not try one.",
             fmt::format("Our default lowers λ, and keeps layer 1 sparse. It {}.", ending_of(ours)),
             worst_of(ours.summary.layers) < kHundredTimesAltMin);
  page.add(verdict_of(runs).table);
}

}  // namespace ds2p::internal
