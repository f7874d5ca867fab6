// Figs. 3 and 4: AltMinDict on the four dictionaries of the two routes.
#include <array>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/recovery.h>
#include <ds2p/experiments/paper/paper_parts.h>
#include <ds2p/training/learn.h>

namespace ds2p::internal {
namespace {

constexpr size_t kProduct = 0;
constexpr size_t kOuterForward = 1;
constexpr size_t kOuterBackward = 2;
constexpr size_t kInnerBackward = 3;
constexpr std::array kCurves{"the product, forward", "layer 2, forward", "layer 2, backward", "layer 1, backward"};

constexpr double kPaperTarget = 1e-5;
constexpr double kStraight = 0.8;

template <typename T>
using PerCurve = std::array<T, kCurves.size()>;

struct Errors {
  PerCurve<std::vector<double>> curves;
  double seconds = 0;
};

// With `steps`, each curve has only its end.
Errors run_routes(const PaperJob& job, int64_t seed, double snr, std::optional<int64_t> steps) {
  const GeneratorOptions shape = job.instance("paper").base().data.generator.value_or(GeneratorOptions{});
  const Generator generator(shape, seed);
  const Source data = generator.source().cached();
  Errors errors;
  const Dictionaries& truth = generator.truth();
  for (const Method method : {Method::kAltMinForward, Method::kAltMinBackward}) {
    const bool forward = method == Method::kAltMinForward;
    // Each stage learns the outermost dictionary of a forward model, and the deepest of a backward one.
    const auto observe = [&](const Progress& progress) {
      if (steps && !progress.stage_ends) return;
      const std::vector<AtomErrors> layers = score_recovery(progress.model(), truth).layers;
      errors.curves.at((forward ? kProduct : kOuterBackward) + progress.summary.stages.size() - 1)
          .push_back((forward ? layers.back() : layers.front()).worst);
    };
    const LearnOptions options{
        .method = method, .sparsity = shape.sparsity, .limits = {.steps = steps, .convergence = !steps}, .seed = seed};
    const Learnt learnt = learn(data, options, warm_start(truth, snr, seed), {observe, job.interrupt()});
    if (learnt.summary.stop() == Stop::kInterrupted) throw Interruption();
    errors.seconds += learnt.summary.seconds;
  }
  return errors;
}

Chart error_chart(const char* title, const char* x) {
  Chart chart{title, {x}, {"error of the worst atom", true}};
  for (const char* name : kCurves) chart.series.push_back({name, std::ssize(chart.series), std::ssize(chart.series)});
  return chart;
}

std::string by_curve(const PerCurve<double>& values) {
  PerCurve<std::string> parts;
  for (size_t i = 0; i < kCurves.size(); ++i)
    parts[i] = fmt::format("{} ({})", std::isinf(values[i]) ? "never" : brief(values[i]), kCurves[i]);
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace

void add_convergence(Page& page, const PaperJob& job) {
  job.note("Fig. 3: convergence");
  const Errors errors = run_routes(job, job.options.seed, 6, std::nullopt);
  Chart chart = error_chart("Fig. 3: error by iteration", "iteration");
  PerCurve<double> needed{};
  PerCurve<double> straightness{};
  PerCurve<double> factors{};
  for (size_t i = 0; i < kCurves.size(); ++i) {
    Series& series = chart.series[i];
    for (const double error : errors.curves[i]) series.add(static_cast<double>(series.x.size()), error);
    const auto reached = std::ranges::find_if(series.y, [](double error) { return error <= kPaperTarget; });
    const auto count = std::min(reached - series.y.begin() + 1, std::ssize(series.y));
    needed[i] = reached == series.y.end() ? std::numeric_limits<double>::infinity() : static_cast<double>(count - 1);
    const LineFit line =
        fit_line({series.x.begin(), series.x.begin() + count}, logs_of({series.y.begin(), series.y.begin() + count}));
    straightness[i] = line.explained;
    factors[i] = std::exp(line.slope);
  }
  page.heading("Fig. 3: both routes converge from 6 dB");
  page.note(
      "Ours ties ε to the residuals and refits each code on its support, where the paper follows a fixed schedule. It "
      "cuts layer 1's start to its sparsity, so that curve begins lower than the paper's. The product starts from the "
      "product of the two starts, where the paper adds noise to the true product.");
  page.add(chart);
  page.claim("All four errors fall to about 1e-5.", fmt::format("Iterations to 1e-5: {}.", by_curve(needed)),
             std::isfinite(std::ranges::max(needed)));
  page.claim("They fall geometrically, along straight lines on this scale.",
             fmt::format("A line explains this share of each curve down to 1e-5, where {} counts as straight: {}.",
                         kStraight, by_curve(straightness)),
             std::ranges::all_of(straightness, [](double share) { return share >= kStraight; }));
  page.claim("Layer 2 converges faster by the forward route than by the backward one.",
             fmt::format("An iteration multiplies its error by {} forward, and by {} backward.",
                         brief(factors[kOuterForward]), brief(factors[kOuterBackward])),
             factors[kOuterForward] < factors[kOuterBackward]);
  page.claim("Layer 1 converges fastest of all.", fmt::format("The factors an iteration: {}.", by_curve(factors)),
             factors[kInnerBackward] == std::ranges::min(factors));
  page.paragraph(fmt::format("The paper's figure took some 5 hours on 4 cores. These curves took {} seconds to learn.",
                             brief(errors.seconds)));
}

void add_sensitivity(Page& page, const PaperJob& job) {
  constexpr std::array kSnrs{-3.0, 0.0, 3.0, 6.0, 9.0};
  constexpr int64_t kIterations = 10;
  constexpr double kSmall = 0.1;
  const int64_t seeds = job.options.quick ? 1 : 3;
  Chart chart = error_chart("Fig. 4: error after 10 iterations", "SNR of the start, in dB");
  for (const double snr : kSnrs) {
    job.note(fmt::format("Fig. 4: {} dB", snr));
    PerCurve<std::vector<double>> ends;
    for (int64_t seed = 0; seed < seeds; ++seed) {
      const Errors errors = run_routes(job, job.options.seed + seed, snr, kIterations);
      for (size_t i = 0; i < kCurves.size(); ++i)
        ends[i].push_back(errors.curves[i].empty() ? kMissing : errors.curves[i].back());
    }
    for (size_t i = 0; i < kCurves.size(); ++i) chart.series[i].add(snr, Spread::of(ends[i]));
  }
  const auto at_snr = [&](size_t place) {
    PerCurve<double> medians{};
    for (size_t i = 0; i < kCurves.size(); ++i) medians[i] = chart.series[i].y[place];
    return medians;
  };
  const auto outer_layers = [&](size_t place) {
    return fmt::format("At {} dB, layer 2's error is {} forward and {} backward.", kSnrs[place],
                       brief(at_snr(place)[kOuterForward]), brief(at_snr(place)[kOuterBackward]));
  };
  page.heading("Fig. 4: how near the start must be");
  page.note(fmt::format("Medians and ranges over {} seeds.", seeds));
  page.add(chart);
  page.claim("Both routes do well from a moderate or high SNR.",
             fmt::format("Taking that as below {}, the errors at 6 dB are {}.", kSmall, by_curve(at_snr(3))),
             std::max(std::ranges::max(at_snr(3)), std::ranges::max(at_snr(4))) < kSmall);
  page.claim("At a high SNR the forward route does better.", outer_layers(4),
             at_snr(4)[kOuterForward] < at_snr(4)[kOuterBackward]);
  page.claim(
      "At a low SNR the backward route holds up better.", outer_layers(0) + " " + outer_layers(1),
      at_snr(0)[kOuterBackward] < at_snr(0)[kOuterForward] && at_snr(1)[kOuterBackward] < at_snr(1)[kOuterForward]);
}

}  // namespace ds2p::internal
