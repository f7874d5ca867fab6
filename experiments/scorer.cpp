#include <ds2p/experiments/scorer.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding.h>
#include <ds2p/core/random.h>
#include <ds2p/training/encoder.h>

namespace ds2p {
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

HeldOutScore held_out_score(const at::Tensor& signals, const SparseCodes& codes, const Model& model) {
  const auto residual =
      reconstruct(codes, product(model.dictionaries)).to(at::kDouble).sub_(signals).norm().item<double>();
  const auto signal = signals.norm().item<double>();
  return {signal > 0 ? std::pow(residual / signal, 2) : 0, codes.mean_nonzeros()};
}

}  // namespace

SparseCodes Scorer::common_codes(const Model& model, const at::Tensor& signals) const {
  const at::Tensor atoms = product(model.dictionaries);
  const OmpOptions coder =
      greedy_options(atoms, {(options_.sparsity.empty() ? model.sparsity() : options_.sparsity).front(), false,
                             options_.nonnegative != Nonnegative::kNone});
  return omp(atoms, signals.to(atoms.dtype()), coder);
}

Examples Scorer::examples(const Model& model, const SparseCodes& held_out_codes) const {
  const Source& training = problem_.training;
  const int64_t count = std::min(kUsageSamples, ceil_div(kUsageValues, training.features()));
  const at::Tensor sample = training.sample(count, Random(0, "usage")).all();
  const at::Tensor atoms = product(model.dictionaries);
  const SparseCodes codes = common_codes(model, sample);
  const at::Tensor uses = codes.indices.bincount({}, atoms.size(0));

  const bool held_out = problem_.held_out.size(0) > 0;
  const at::Tensor signals = held_out ? problem_.held_out : sample.to(at::kDouble);
  const at::Tensor rebuilt = reconstruct(held_out ? held_out_codes : codes, atoms);
  const at::Tensor ranks = at::linspace(0, signals.size(0) - 1, kExamples, at::kDouble).round().to(at::kLong);
  const at::Tensor errors = ((signals - rebuilt).norm(2, 1) / signals.norm(2, 1)).nan_to_num();
  const at::Tensor shown = errors.argsort(/*stable=*/true, 0).index({ranks});
  return {uses.to(at::kDouble), signals.index({shown}), rebuilt.index({shown}).to(at::kDouble)};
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
  const auto cost = static_cast<double>(problem_.held_out.size(0) + atoms);
  const double since = (progress.summary.passes - trace_.back().passes) * static_cast<double>(problem_.training.size());
  if (cost * static_cast<double>(atoms * problem_.training.features()) > kCheapPoint &&
      since < kTrainingForEachPoint * cost)
    return false;
  if ((!progress.learner.batch_size() || traits_of(options_.method).neural) && stage.steps < kEarlySteps) return true;
  return since >= kLeastSamplesBetweenPoints && static_cast<double>(stage.steps - trace_.back().step) >=
                                                    kSpacingGrowth * static_cast<double>(trace_.back().step);
}

void Scorer::observe(const Progress& progress) {
  const StageSummary& stage = progress.summary.stages.back();
  // A resumed run may take up an earlier stage again.
  std::erase_if(trace_, [&](const TracePoint& point) { return point.stage > std::ssize(progress.summary.stages); });
  const bool follows_steps = traits_of(options_.method).neural && !problem_.truth.empty();
  const std::optional<Model> before =
      follows_steps ? std::exchange(before_step_, progress.learner.model()) : std::nullopt;
  if (!is_due(progress)) return;

  const Model model = progress.learner.model();
  TracePoint& point = trace_.emplace_back(std::ssize(progress.summary.stages), stage.steps, progress.summary.seconds,
                                          progress.summary.passes, progress.step.measures);
  RunSummary scores;
  fill_in(model, scores);
  if (scores.common_coder) point.held_out_error = scores.common_coder->error;
  point.layers = scores.layers;
  if (before && stage.steps > 0)
    point.measures["correlation"] =
        step_correlation(product(before->dictionaries), product(model.dictionaries), product(problem_.truth));
}

Scorer::Brief Scorer::fill_in(const Model& model, RunSummary& summary) const {
  const SerialScope serial;
  Brief brief{common_codes(model, problem_.held_out), std::nullopt};
  summary.held_out_samples = problem_.held_out.size(0);
  if (summary.held_out_samples > 0) summary.common_coder = held_out_score(problem_.held_out, brief.codes, model);
  if (problem_.truth.empty()) return brief;
  brief.recovery = recovery(model);
  summary.layers = brief.recovery->layers;
  summary.product = brief.recovery->product;
  return brief;
}

void Scorer::score_briefly(const Model& model, RunSummary& summary) const { fill_in(model, summary); }

Examples Scorer::score(const Model& model, RunSummary& summary) const {
  const SerialScope serial;
  const auto [common, found] = fill_in(model, summary);
  summary.verdict = diagnose(model, problem_.training, problem_.held_out);
  std::optional<SparseCodes> codes;
  // The encoder that diverged in training would do so here.
  if (summary.held_out_samples > 0 && summary.training.stop() != Stop::kDiverged) {
    codes = Encoder(model, summary.held_out_samples).encode(problem_.held_out);
    summary.own_encoder = held_out_score(problem_.held_out, *codes, model);
  }
  if (found && codes && problem_.held_out_codes) {
    at::Tensor true_codes = problem_.held_out_codes->to_dense();
    for (int64_t l = 1; l < model.span(0).first; ++l) true_codes = true_codes.mm(problem_.truth[l - 1]);
    summary.support_error = support_error(codes->to_dense(), true_codes, *found);
  }
  return examples(model, common);
}

}  // namespace ds2p
