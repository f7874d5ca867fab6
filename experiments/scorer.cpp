#include <ds2p/experiments/scorer.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding.h>
#include <ds2p/training/encoder.h>

namespace ds2p {
namespace {

// Scoring costs about what learning from this many samples does, so points lie at least that far apart.
constexpr double kLeastSamplesBetweenPoints = 2048;
constexpr double kSpacingGrowth = 0.08;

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
      greedy_options(atoms, {options_.sparsity.front(), false, options_.nonnegative != Nonnegative::kNone});
  return held_out_score(problem_.held_out, omp(atoms, problem_.held_out.to(atoms.dtype()), coder), model);
}

Recovery Scorer::recovery(Model model) const {
  // A shallow model of deep data stands for the whole product.
  if (options_.atoms.size() == 1) model.spans.clear();
  return score_recovery(model, problem_.truth);
}

void Scorer::observe(const Progress& progress) {
  const StageSummary& stage = progress.summary.stages.back();
  const double samples = progress.summary.passes * static_cast<double>(problem_.training.size());
  const bool early = !progress.learner.batch_size() && stage.steps < 30;
  if (stage.steps > 0 && !early && !progress.stage_ends && samples < next_samples_) return;
  next_samples_ = samples + std::max(kLeastSamplesBetweenPoints, kSpacingGrowth * samples);

  const Model model = progress.learner.model();
  TracePoint& point = trace_.emplace_back(std::ssize(progress.summary.stages), stage.steps, progress.summary.seconds,
                                          progress.summary.passes, progress.step.measures);
  if (const auto score = common_score(model)) point.held_out_error = score->error;
  if (!problem_.truth.empty()) point.layers = recovery(model).layers;
}

void Scorer::score(const Model& model, RunSummary& summary) const {
  const SerialScope serial;
  summary.held_out_samples = problem_.held_out.size(0);
  summary.common_coder = common_score(model);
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
