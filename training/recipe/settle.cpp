#include <ds2p/training/recipe/settle.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/algorithms/search/sparsity_estimate.h>
#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/data/preprocessing.h>
#include <ds2p/training/recipe/preflight.h>
#include <ds2p/training/scoring/model_codes.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kSamples = 2048;

// As with a hierarchy: a code takes every entry that stands out, however many they are.
bool has_priced_codes(const Model& model) { return model.encoder && model.encoder->omp.min_gain > 0; }

// What the run set out to lower: the lasso's objective if it was given a λ, and else what OMP leaves at the budget.
// It is 0 if the usual sample is all but explained, since the few that the coder misses would then decide.
double cost_of(const Dictionaries& layers, const Source& signals, const Model& model, const LearnOptions& options) {
  const at::Tensor atoms = product(layers).cpu();
  const Source typed = rescaled(signals, 1, atoms.scalar_type());
  const bool nonnegative = options.nonnegative != Nonnegative::kNone;
  if (!options.lambda.empty()) {
    const double lambda = options.lambda.front();
    const Coding coding = code_all(atoms, typed, LassoOptions{.lambda = lambda, .nonnegative = nonnegative});
    return coding.residuals.square().sum().item<double>() / 2 + lambda * coding.codes.values.abs().sum().item<double>();
  }
  const Coding coding = code_all(atoms, typed, greedy_options(atoms, {model.budget.value_or(1), nonnegative}));
  const at::Tensor unexplained = coding.residuals - kMinorResidual * typed.norms(0, typed.size());
  return unexplained.median().item<double>() > 0 ? coding.residuals.square().sum().item<double>() : 0;
}

}  // namespace

bool keep_best_atoms(Model& model, const std::vector<Dictionaries>& earlier, const Source& data,
                     const LearnOptions& options) {
  constexpr double kClearly = 1.02;
  // Atoms that have absorbed their parents fit a fixed length better, and are given up on purpose.
  if (has_priced_codes(model)) return false;
  if (earlier.empty() || atom_counts(model.dictionaries) != options.atoms) return false;
  const Source few = preprocessing_of(model).apply_to(data.sample(kSamples, Random(0, "budget"))).cached();
  double least = cost_of(model.dictionaries, few, model, options);
  Shape shape = options.shape();
  if (shape.sparsity.empty()) shape.sparsity = model.shape().sparsity;
  bool replaced = false;
  for (Dictionaries layers : earlier) {
    if (least == 0) break;
    for (int64_t l = 0; l < std::ssize(layers); ++l) layers[l] = shape.project(layers[l], l);
    if (const double cost = cost_of(layers, few, model, options); kClearly * cost < least) {
      for (int64_t l = 0; l < std::ssize(layers); ++l)
        model.dictionaries[l] = layers[l].to(model.dictionaries[l].options());
      if (model.encoder) model.encoder->unrolled.step_sizes.clear();
      least = cost;
      replaced = true;
    }
  }
  return replaced;
}

Model settled(Model model, const Source& data, const LearnOptions& options) {
  constexpr double kSlack = 1.1;
  if (!model.encoder) return model;
  EncoderOptions& encoder = *model.encoder;
  const Source few = data.sample(kSamples, Random(0, "budget"));
  const auto codes = [&] { return encode_all(model, few).codes; };
  if (options.explain) {
    const at::Tensor atoms = product(model.dictionaries);
    model.budget = explaining_length(atoms, preprocessing_of(model).apply_to(few).gathered().to(atoms.dtype()),
                                     *options.explain, encoder.nonnegative());
    encoder.omp.sparsity = *model.budget;
  }
  if (options.sparsity.empty() && (has_priced_codes(model) || !options.search.value_or(false))) {
    model.budget = std::clamp<int64_t>(std::llround(codes().mean_nonzeros()), 1, model.features());
    if (encoder.coder == Coder::kOmp && !has_priced_codes(model)) encoder.omp.sparsity = *model.budget;
  }
  if (!encoder.cutoff || !model.budget) return model;

  // A pipeline's cutoff was set for one stage's dictionary, and may let the whole product go over the budget.
  const auto budget = static_cast<double>(*model.budget);
  encoder.at_least_omp = false;
  if (const SparseCodes own = codes(); own.mean_nonzeros() > kSlack * budget) encoder.cutoff = own.cutoff_for(budget);
  encoder.at_least_omp = true;
  // If it meets the budget only by starving some samples, plain OMP does better.
  if (codes().mean_nonzeros() > kSlack * budget) encoder = {.omp = encoder.omp};
  return model;
}

}  // namespace ds2p::internal
