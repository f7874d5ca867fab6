#include <ds2p/experiments/scorer.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding.h>
#include <ds2p/core/random.h>
#include <ds2p/training/encoder.h>

namespace ds2p {
namespace {

// Scoring costs about what learning from this many samples does, so points lie at least that far apart.
constexpr double kLeastSamplesBetweenPoints = 2048;
constexpr double kSpacingGrowth = 0.08;
constexpr int64_t kEarlySteps = 30;
constexpr int64_t kUsageSamples = 4096;
constexpr int64_t kUsageValues = 1 << 23;
constexpr int64_t kExamples = 5;

HeldOutScore held_out_score(const at::Tensor& signals, const SparseCodes& codes, const Model& model) {
  const at::Tensor residuals = signals - reconstruct(codes, product(model.dictionaries));
  const auto energy = signals.square().sum().item<double>();
  return {energy > 0 ? residuals.square().sum().item<double>() / energy : 0, codes.mean_nonzeros()};
}

}  // namespace

SparseCodes Scorer::common_codes(const Model& model, const at::Tensor& signals) const {
  const at::Tensor atoms = product(model.dictionaries);
  const OmpOptions coder =
      greedy_options(atoms, {(options_.sparsity.empty() ? model.sparsity() : options_.sparsity).front(), false,
                             options_.nonnegative != Nonnegative::kNone});
  return omp(atoms, signals.to(atoms.dtype()), coder);
}

std::optional<HeldOutScore> Scorer::common_score(const Model& model) const {
  if (problem_.held_out.size(0) == 0) return std::nullopt;
  return held_out_score(problem_.held_out, common_codes(model, problem_.held_out), model);
}

Examples Scorer::examples(const Model& model) const {
  const SerialScope serial;
  const Source& training = problem_.training;
  const int64_t count = std::min({kUsageSamples, ceil_div(kUsageValues, training.features()), training.size()});
  const at::Tensor sample = training.rows(at::tensor(Random(0, "usage").choose(count, training.size())));
  const at::Tensor atoms = product(model.dictionaries);
  const at::Tensor uses = common_codes(model, sample).indices.bincount({}, atoms.size(0));

  const at::Tensor signals = problem_.held_out.size(0) > 0 ? problem_.held_out : sample.to(at::kDouble);
  const at::Tensor rebuilt = reconstruct(common_codes(model, signals), atoms);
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
  const bool early = (!progress.learner.batch_size() || traits_of(options_.method).neural) && stage.steps < kEarlySteps;
  if (stage.steps == 0 || early || progress.stage_ends || trace_.empty()) return true;
  const double since = progress.summary.passes - trace_.back().passes;
  return since * static_cast<double>(problem_.training.size()) >= kLeastSamplesBetweenPoints &&
         static_cast<double>(stage.steps - trace_.back().step) >=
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
  if (const auto score = common_score(model)) point.held_out_error = score->error;
  if (!problem_.truth.empty()) point.layers = recovery(model).layers;
  if (before && stage.steps > 0)
    point.measures["correlation"] =
        step_correlation(product(before->dictionaries), product(model.dictionaries), product(problem_.truth));
}

std::optional<Recovery> Scorer::score_briefly(const Model& model, RunSummary& summary) const {
  const SerialScope serial;
  summary.held_out_samples = problem_.held_out.size(0);
  summary.common_coder = common_score(model);
  if (problem_.truth.empty()) return std::nullopt;
  Recovery found = recovery(model);
  summary.layers = found.layers;
  summary.product = found.product;
  return found;
}

void Scorer::score(const Model& model, RunSummary& summary) const {
  const SerialScope serial;
  const std::optional<Recovery> found = score_briefly(model, summary);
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
}

}  // namespace ds2p
