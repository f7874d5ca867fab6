#include <ds2p/training/recipe/methods.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/alternation/altmin_coding.h>
#include <ds2p/algorithms/alternation/factorisation.h>
#include <ds2p/algorithms/alternation/hierarchy.h>
#include <ds2p/algorithms/alternation/pipelines.h>
#include <ds2p/algorithms/alternation/plain_coding.h>
#include <ds2p/algorithms/coding/sparsity_trial.h>
#include <ds2p/algorithms/neural/hebbian.h>
#include <ds2p/algorithms/search/warm_up.h>
#include <ds2p/algorithms/updates/averaged_update.h>
#include <ds2p/algorithms/updates/factored_update.h>
#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/device.h>
#include <ds2p/training/autoencoder/autoencoder_learner.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kOnlineBatch = 512;
// K-SVD holds a dense residual for each sample of a step.
constexpr int64_t kMaxKsvdValues = int64_t{1} << 25;

// A step holds several codings of its samples at once, so their count is bounded, but not below what the atoms need.

AlternationOptions within_memory(AlternationOptions options, const at::Tensor& atoms, const CodeBudget& budget) {
  constexpr int64_t kMostEntries = int64_t{1} << 21;
  constexpr int64_t kLeastEntriesInRow = 6;  // What a row costs however short its code.
  constexpr int64_t kUsesOfAtom = 200;

  options.most_rows = std::min(options.most_rows, std::max(kMostEntries / std::max(budget.sparsity, kLeastEntriesInRow),
                                                           kUsesOfAtom * atoms.size(0) / budget.sparsity));
  return options;
}

std::unique_ptr<Learner> altmin_pipeline(const LearnOptions& options, Dictionaries start) {
  const auto make = [altmin = options.altmin, fitted = options.search.value_or(false)](const Stage& stage) {
    // Codes that become atoms are all needed at once.
    return std::make_unique<Alternation>(
        stage.start, altmin_coding(stage.budget, altmin, fitted),
        altmin.epsilons.empty() ? robust_update(stage.factors_atoms ? kMinorResidual : 0) : least_squares_update(),
        stage.factors_atoms ? stage.atoms : within_memory(stage.atoms, stage.start, stage.budget));
  };
  const auto pipeline = options.method == Method::kAltMinForward ? forward_pipeline : backward_pipeline;
  return pipeline(options.shape(), std::move(start), {make, stages_of(options), options.seed});
}

// All the layers together, on all the data. Data that is nearly sparse gets AltMinDict, which ends at the exact atoms.
// Other data has no such end, and mini-batches reach a good fit far sooner.
std::unique_ptr<Learner> refinement(const Shape& shape, Dictionaries start, const CodeBudget& budget,
                                    const Source& data) {
  for (int64_t l = 0; l < shape.depth(); ++l) start[l] = shape.project(start[l], l);
  const at::Tensor atoms = unit_rows(product(start));
  const bool nonnegative = shape.has_nonnegative_product(0);
  if (const SparsityTrial trial = try_sparsity(atoms, data, budget); trial.is_sparse() && trial.is_close())
    return std::make_unique<Alternation>(atoms, altmin_coding(budget, {}, /*fitted=*/true),
                                         factored_update(shape, start, robust_update()),
                                         within_memory({.nonnegative_atoms = nonnegative}, atoms, budget));
  return std::make_unique<Alternation>(
      atoms, omp_coding(budget),
      shape.depth() == 1 ? averaged_update() : factored_update(shape, start, online_update()),
      streaming_options({atoms, 0, nonnegative}, data.size(), budget));
}

std::unique_ptr<Learner> shallow_learner(const LearnOptions& options, const at::Tensor& start, const CodeBudget& budget,
                                         std::optional<double> lambda, const Source& data) {
  const AlternationOptions online{.batch_size = options.batch_size.value_or(std::max(kOnlineBatch, start.size(0))),
                                  .nonnegative_atoms = options.nonnegative_atoms};
  AlternationOptions whole =
      within_memory({.batch_size = options.batch_size, .nonnegative_atoms = options.nonnegative_atoms}, start, budget);
  switch (options.method) {
    case Method::kOnline:
      return std::make_unique<Alternation>(start, lasso_coding(budget, lambda), online_update(), online);
    case Method::kOlshausenField:
      return std::make_unique<Alternation>(start, lasso_coding(budget, lambda, options.olshausen_field.penalty),
                                           gradient_update(), online);
    case Method::kHebbian:
      return hebbian_learner(start, HebbianRule::kSimple, budget, options.batch_size);
    case Method::kHebbianUnbiased:
      return hebbian_learner(start, HebbianRule::kUnbiased, budget, options.batch_size);
    case Method::kMod:
      return std::make_unique<Alternation>(start, omp_coding(budget), least_squares_update(), whole);
    default:
      whole.most_rows = std::min(whole.most_rows, ceil_div(kMaxKsvdValues, data.features()));
      return std::make_unique<Alternation>(start, omp_coding(budget), ksvd_update(budget.nonnegative), whole);
  }
}

}  // namespace

bool is_pipeline(Method method) { return method == Method::kAltMinForward || method == Method::kAltMinBackward; }

bool may_undo_absorption(const LearnOptions& options) {
  return options.method == Method::kAuto && options.atoms.size() == 1 && !options.nonnegative_atoms;
}

bool is_plain_nmf(const LearnOptions& options) {
  return options.method == Method::kAuto && options.atoms.size() == 1 && options.sparsity == options.atoms &&
         options.nonnegative != Nonnegative::kNone && options.nonnegative_atoms;
}

int64_t stages_of(const LearnOptions& options) {
  return is_pipeline(options.method) ? options.altmin.stages.value_or(std::ssize(options.atoms)) : 1;
}

std::unique_ptr<Learner> method_learner(const LearnOptions& options, const Source& data, double scale,
                                        Dictionaries start) {
  if (is_pipeline(options.method)) return altmin_pipeline(options, std::move(start));
  const CodeBudget budget{options.sparsity.front(), options.nonnegative != Nonnegative::kNone, /*is_mean=*/true};
  if (is_plain_nmf(options)) return nonnegative_factorisation(options.shape().project(start.front(), 0), options.seed);
  if (may_undo_absorption(options) && shows_absorption(start.front(), data, budget))
    return hierarchy_learner(start.front(), budget);
  if (options.method == Method::kAuto) return refinement(options.shape(), std::move(start), budget, data);

  std::vector<double> lambda = options.lambda;
  for (double& value : lambda) value /= scale;

  if (options.method != Method::kAutoencoder)
    return shallow_learner(options, start.front(), budget,
                           lambda.empty() ? std::nullopt : std::optional(lambda.front()), data);
  for (at::Tensor& layer : start) layer = layer.to(find_device(options.device));
  return autoencoder_learner(options.shape(), start, options.autoencoder, lambda, options.batch_size);
}

}  // namespace ds2p::internal
