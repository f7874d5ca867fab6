#include <ds2p/experiments/scorer.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding.h>
#include <ds2p/training/encoder.h>

namespace ds2p {
namespace {

// Scoring costs about what learning from this many samples does, so points lie at least that far apart.
constexpr double kLeastSamplesBetweenPoints = 2048;
constexpr double kSpacingGrowth = 0.08;
constexpr int64_t kEarlySteps = 30;

HeldOutScore held_out_score(const at::Tensor& signals, const SparseCodes& codes, const Model& model) {
  const at::Tensor residuals = signals - reconstruct(codes, product(model.dictionaries));
  const auto energy = signals.square().sum().item<double>();
  return {energy > 0 ? residuals.square().sum().item<double>() / energy : 0, codes.mean_nonzeros()};
}

}  // namespace

std::optional<HeldOutScore> Scorer::common_score(const Model& model) const {
  if (problem_.held_out.size(0) == 0) return std::nullopt;
  const at::Tensor atoms = product(model.dictionaries);
  const OmpOptions coder =
      greedy_options(atoms, {(options_.sparsity.empty() ? model.sparsity() : options_.sparsity).front(), false,
                             options_.nonnegative != Nonnegative::kNone});
  return held_out_score(problem_.held_out, omp(atoms, problem_.held_out.to(atoms.dtype()), coder), model);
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

void Scorer::score(const Model& model, RunSummary& summary) const {
  const SerialScope serial;
  summary.held_out_samples = problem_.held_out.size(0);
  summary.common_coder = common_score(model);
  summary.verdict = diagnose(model, problem_.training, problem_.held_out);
  std::optional<SparseCodes> codes;
  // The encoder that diverged in training would do so here.
  if (summary.held_out_samples > 0 && summary.training.stop() != Stop::kDiverged) {
    codes = Encoder(model, summary.held_out_samples).encode(problem_.held_out);
    summary.own_encoder = held_out_score(problem_.held_out, *codes, model);
  }
  if (problem_.truth.empty()) return;
  const Recovery found = recovery(model);
  summary.layers = found.layers;
  summary.product = found.product;
  if (codes && problem_.held_out_codes) {
    at::Tensor true_codes = problem_.held_out_codes->to_dense();
    for (int64_t l = 1; l < model.span(0).first; ++l) true_codes = true_codes.mm(problem_.truth[l - 1]);
    summary.support_error = support_error(codes->to_dense(), true_codes, found);
  }
}

}  // namespace ds2p
