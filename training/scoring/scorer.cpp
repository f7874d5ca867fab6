#include <ds2p/training/scoring/scorer.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/core/random.h>
#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/data/rows/bounded_sample.h>
#include <ds2p/training/learn.h>
#include <ds2p/training/recipe/preflight.h>
#include <ds2p/training/recipe/resolve.h>
#include <ds2p/training/scoring/model_codes.h>

namespace ds2p::internal {
namespace {

// A point of the trace costs about what learning from the held-out samples and one more for each atom does. Cheap
// points lie at least 2,048 samples apart, and those of more multiply-adds than this lie many times their cost apart.
constexpr double kLeastSamplesBetweenPoints = 2048;
constexpr double kCheapPoint = 2e8;
constexpr double kTrainingForEachPoint = 8;
constexpr double kSpacingGrowth = 0.08;
constexpr int64_t kEarlySteps = 30;
constexpr int64_t kUsageSamples = 4096;
constexpr int64_t kUsageValues = 1 << 23;
constexpr int64_t kExamples = 5;

// Past a time limit, the scores and the verdict each get this share of it, or so many seconds if that is more.
constexpr double kScoringShare = 0.1;
constexpr double kLeastScoringSeconds = 0.5;

at::Tensor norms_of(const Source& signals) {
  const at::Tensor norms = at::empty({signals.size()}, at::kDouble);
  for_each_block(signals.size(), Source::kBlockRows, [&](const Block& block, int /*worker*/) {
    norms.slice(0, block.begin, block.end).copy_(signals.norms(block.begin, block.end));
  });
  return norms;
}

HeldOutScore held_out_score(const Source& signals, const Coding& coding) {
  const auto signal = norms_of(signals).norm().item<double>();
  return {signal > 0 ? std::pow(coding.residuals.norm().item<double>() / signal, 2) : 0, coding.codes.mean_nonzeros()};
}

std::optional<double> explained_variance(const Source& signals, const Coding& coding) {
  if (signals.size() == 0) return std::nullopt;
  const Source centred = Preprocessing::fit({.centre = true}, signals).apply_to(signals);
  const HeldOutScore score = held_out_score(centred, coding);
  return 1 - score.error;
}

std::string describe_start(const LearnOptions& options) {
  constexpr std::array kWords{"data samples",
                              "random atoms",
                              "the overcomplete DCT",
                              "the data's singular vectors",
                              "the pairwise spectral method",
                              "the pairwise spectral method, by Oja's rule"};
  const char* start = kWords.at(static_cast<size_t>(options.start.value_or(Start::kSamples)));
  return fmt::format("{}{}", options.search.value_or(false) ? "a search from " : "", start);
}

}  // namespace

Run Scorer::learn(Watch watch) {
  if (leads(problem_.training.division().team())) {
    watch.observe = [this, outer = watch.observe](const Progress& progress) {
      if (outer) outer(progress);
      observe(progress);
    };
  }
  const Learnt learnt = ds2p::learn(problem_.training, options_, problem_.start, watch);
  learnt_ = learnt.model;
  return {.summary = {.name = std::string(name_of(options_.method)),
                      .method = options_.method,
                      .data = problem_.data_description,
                      .start = options_.start ? describe_start(options_) : problem_.start_description,
                      .training = learnt.summary},
          .trace = trace_,
          .config = {},
          .saved = {learnt.model, problem_.preprocessing, problem_.reading}};
}

Coding Scorer::common_coding(const Model& model, const Source& signals) const {
  const at::Tensor atoms = product(model.dictionaries);
  const OmpOptions coder =
      greedy_options(atoms, {(options_.sparsity.empty() ? model.sparsity() : options_.sparsity).front(),
                             options_.nonnegative != Nonnegative::kNone});
  return code_all(atoms, rescaled(preprocessing_of(model).apply_to(signals), 1, atoms.scalar_type()), coder);
}

Examples Scorer::examples(const Model& model, const Source& training, const Coding& held_out) const {
  const int64_t count = std::min(kUsageSamples, ceil_div(kUsageValues, training.features()));
  const Source sample = training.sample(count, Random(0, "usage"));
  const Coding used = common_coding(model, sample);
  const at::Tensor uses = used.codes.indices.bincount({}, used.codes.atoms);

  const bool any_held_out = problem_.held_out.size() > 0;
  const Source signals = preprocessing_of(model).apply_to(any_held_out ? problem_.held_out : sample);
  const Coding& coding = any_held_out ? held_out : used;
  const at::Tensor ranks = at::linspace(0, signals.size() - 1, kExamples, at::kDouble).round().to(at::kLong);
  const at::Tensor errors = (coding.residuals / norms_of(signals)).nan_to_num();
  const at::Tensor shown = errors.argsort(/*stable=*/true, 0).index({ranks});
  Examples found{uses.to(at::kDouble), signals.rows(shown).to(at::kDouble),
                 reconstruct(coding.codes.select(shown), product(model.dictionaries)).to(at::kDouble)};
  for (int64_t i = 0; !problem_.held_out_labels.empty() && i < kExamples; ++i)
    found.labels.push_back(problem_.held_out_labels.at(shown[i].item<int64_t>()));
  return found;
}

Recovery Scorer::recovery(Model model) const {
  // A shallow model of deep data stands for the whole product.
  if (options_.atoms.size() == 1) model.spans.clear();
  return score_recovery(model, problem_.truth);
}

bool Scorer::is_due(const Progress& progress) const {
  const StageSummary& stage = progress.summary.stages.back();
  if (stage.steps == 0 || progress.stage_ends || trace_.empty()) return true;
  const int64_t atoms = options_.atoms.front();
  const auto cost = static_cast<double>(problem_.held_out.size() + atoms);
  const double since = (progress.summary.passes - trace_.back().passes) * static_cast<double>(problem_.training.size());
  if (cost * static_cast<double>(atoms * problem_.training.features()) > kCheapPoint &&
      since < kTrainingForEachPoint * cost)
    return false;
  if ((!progress.in_batches || traits_of(options_.method).neural) && stage.steps < kEarlySteps) return true;
  return since >= kLeastSamplesBetweenPoints && static_cast<double>(stage.steps - trace_.back().step) >=
                                                    kSpacingGrowth * static_cast<double>(trace_.back().step);
}

void Scorer::observe(const Progress& progress) {
  const StageSummary& stage = progress.summary.stages.back();
  trained_ = true;
  // A resumed run may take up an earlier stage again.
  std::erase_if(trace_, [&](const TracePoint& point) { return point.stage > std::ssize(progress.summary.stages); });
  const bool follows_steps = traits_of(options_.method).neural && !problem_.truth.empty();
  const std::optional<Model> before = follows_steps ? std::exchange(before_step_, progress.model()) : std::nullopt;
  if (!is_due(progress)) return;

  TracePoint& point = trace_.emplace_back(std::ssize(progress.summary.stages), stage.steps, progress.summary.seconds,
                                          progress.summary.passes, progress.step.measures);
  if (stage.stop == Stop::kInterrupted) return;
  const auto limit = options_.limits.seconds;
  const Deadline deadline(limit ? std::optional(std::max(kScoringShare * *limit, Deadline::kMoment / 2)) : std::nullopt,
                          interrupt_);
  finish_by(&deadline, [&] {
    const Model model = progress.model();
    RunSummary scores;
    fill_in(model, scores);
    if (scores.common_coder) point.held_out_error = scores.common_coder->error;
    point.layers = scores.layers;
    if (before && stage.steps > 0)
      point.measures["correlation"] =
          step_correlation(product(before->dictionaries), product(model.dictionaries), product(problem_.truth));
  });
}

Scorer::Brief Scorer::fill_in(const Model& model, RunSummary& summary) const {
  const SerialScope serial;
  summary.held_out_samples = problem_.held_out.size();
  Brief brief{common_coding(model, problem_.held_out), std::nullopt};
  if (summary.held_out_samples > 0) summary.common_coder = held_out_score(problem_.held_out, brief.coding);
  if (problem_.truth.empty()) return brief;
  brief.recovery = recovery(model);
  summary.layers = brief.recovery->layers;
  summary.product = brief.recovery->product;
  return brief;
}

void Scorer::score_briefly(const Model& model, RunSummary& summary) const { fill_in(model, summary); }

std::vector<std::string> Scorer::choices(const RunSummary& summary) const {
  std::vector<std::string> said;
  if (learnt_.preprocessing)
    said.emplace_back(
        "the samples share an offset, which was learnt: a sample is its code times the atoms, plus preprocessing.mean");
  if (!options_.sparsity.empty() || !options_.search.value_or(false)) return said;
  said.push_back(fmt::format("it chose sparsity {}", fmt::join(learnt_.sparsity(), ",")));
  if (summary.explained_variance)
    said.back() +=
        fmt::format(", which explains {:.1f}% of the held-out samples' variance", 100 * *summary.explained_variance);
  return said;
}

void Scorer::score_own_encoder(const Model& model, const std::optional<Recovery>& found, RunSummary& summary) const {
  // The encoder that diverged in training would do so here.
  if (summary.held_out_samples == 0 || summary.training.stop() == Stop::kDiverged) return;
  const Coding coding = encode_all(model, problem_.held_out);
  summary.own_encoder = held_out_score(problem_.held_out, coding);
  if (!found || !problem_.held_out_codes) return;
  at::Tensor true_codes = problem_.held_out_codes->to_dense();
  for (int64_t l = 1; l < model.span(0).first; ++l) true_codes = true_codes.mm(problem_.truth[l - 1]);
  summary.support_error = support_error(coding.codes.to_dense(), true_codes, *found);
}

void Scorer::score(Run& run, std::optional<Standout> standout) const {
  const SerialScope serial;
  const Model& model = learnt_;
  if (model.preprocessing) standout = problem_.find_standout(*model.preprocessing);
  const int64_t budget = model.sparsity().front();
  const Source training = bounded_sample(problem_.training, model.dictionaries.front().size(0), budget, 0).undivided();
  if (!leads(problem_.training.division().team())) return;
  RunSummary& summary = run.summary;
  // A run that is resumed with nothing left to learn is there to be scored.
  std::optional<double> seconds = trained_ ? options_.limits.seconds : std::nullopt;
  if (seconds)
    seconds = std::max(*seconds - summary.training.seconds, 0.0) / 2 +
              std::max(kScoringShare * *seconds, kLeastScoringSeconds);
  const auto in_time = [&](const std::function<void()>& work) {
    const Deadline deadline(seconds, interrupt_);
    return finish_by(&deadline, work);
  };
  const bool scored = in_time([&] {
    const Brief brief = fill_in(model, summary);
    summary.explained_variance = explained_variance(problem_.held_out, brief.coding);
    run.examples = examples(model, training, brief.coding);
    score_own_encoder(model, brief.recovery, summary);
  });
  summary.choices = choices(summary);
  summary.verdict = {.finding = Finding::kUnjudged,
                     .message = "there was no time left to judge the fit: run the command again with --resume",
                     .sparsity = budget,
                     .standout = standout};
  if (scored || interrupt_ == nullptr || !*interrupt_)
    in_time([&] { summary.verdict = diagnose(model, training, problem_.held_out, standout); });
}

}  // namespace ds2p::internal
