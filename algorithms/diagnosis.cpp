#include <ds2p/algorithms/diagnosis.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/algorithms/repair.h>
#include <ds2p/data/survey.h>

namespace ds2p {
namespace {

// Residuals, as shares of the rms signal norm. Below the first is rounding, and no noise excuses more than the second.
constexpr double kRounding = 1.2e-5;
constexpr double kLargestTolerance = 0.45;
constexpr double kMostUnexplained = 0.3;
constexpr double kDuplicate = 0.99;
constexpr double kPoorDeviations = 5;

std::vector<int64_t> places_of(const at::Tensor& flags) {
  const at::Tensor places = flags.nonzero().squeeze(1).contiguous();
  return {places.const_data_ptr<int64_t>(), places.const_data_ptr<int64_t>() + places.numel()};
}

// The budget is for the mean, so a sample that does not fit it is explained if a longer code reaches the noise.
at::Tensor unexplained_of(const at::Tensor& atoms, const Source& samples, const BudgetFit& fit, CodeBudget budget) {
  constexpr int64_t kMostRetried = 4096;
  const at::Tensor unexplained = fit.coding.residuals > fit.tolerance;
  if (fit.tolerance == kLargestTolerance) return unexplained;
  const at::Tensor misfits = fit.unexplained().slice(0, 0, kMostRetried);
  budget.sparsity = std::max(std::min(2 * budget.sparsity + 16, samples.features() / 4), budget.sparsity);
  OmpOptions longer = greedy_options(atoms, budget);
  longer.tolerance = std::max(fit.noise, kRounding);
  return unexplained.index_put({misfits},
                               code_all(atoms, samples.subset(misfits), longer).residuals > longer.tolerance);
}

// Atoms whose users mostly miss the budget, and more often than those of other atoms by a binomial test.
at::Tensor poor_atoms(const at::Tensor& misses, const at::Tensor& uses) {
  const at::Tensor rate = (misses.sum() / uses.sum()).clamp_max(1);
  return (misses >= kVouchingUses) & (2 * misses >= uses) &
         (misses - rate * uses > kPoorDeviations * (rate * (1 - rate) * uses).sqrt());
}

std::vector<DoubtfulAtoms> doubtful_atoms(const Model& model, const BudgetFit& fit, bool nonnegative) {
  at::Tensor uses = fit.uses().to(at::kDouble);
  at::Tensor poor = poor_atoms(fit.misses(), uses);
  std::vector<DoubtfulAtoms> layers;
  for (int64_t l = 0; l < model.depth(); ++l) {
    const at::Tensor atoms = unit_rows(product(at::TensorList(model.dictionaries).slice(l)));
    const at::Tensor cosines = std::get<0>(nearest_atoms(atoms, nonnegative));
    layers.push_back(
        {model.span(l), places_of(uses < kVouchingUses), places_of(cosines > kDuplicate), places_of(poor)});
    // An upper atom is poor if most of the atoms that mix it are.
    const at::Tensor mixes = (model.dictionaries[l].abs() > kRounding).to(at::kDouble).t();
    uses = mixes.mv((uses >= kVouchingUses).to(at::kDouble));
    poor = 2 * mixes.mv(poor.to(at::kDouble)) > uses;
  }
  return layers;
}

std::string message_of(const Diagnosis& diagnosis, int64_t unexplained, int64_t samples) {
  std::vector<std::string> parts;
  switch (diagnosis.finding) {
    case Finding::kExact:
      parts.emplace_back("no atom is missing: the samples are explained to rounding");
      break;
    case Finding::kNoisy:
      parts.push_back(
          fmt::format("no atom seems missing: the samples are explained up to an even residual of {:.2g} of the signal",
                      diagnosis.noise));
      break;
    case Finding::kIncomplete:
      parts.push_back(
          fmt::format("atoms are missing or wrong: {} of {} samples stay unexplained", unexplained, samples));
      break;
    case Finding::kApproximate:
      parts.push_back(fmt::format(
          "the fit is approximate, with a median residual of {:.2g} of the signal: either the data is not {}-sparse, "
          "or atoms were missed",
          diagnosis.noise, diagnosis.sparsity));
  }
  for (const auto& [kind, adjective] : kDoubts) {
    size_t count = 0;
    for (const DoubtfulAtoms& layer : diagnosis.doubtful) count += (layer.*kind).size();
    if (count > 0) parts.push_back(fmt::format("{} {} atom{}", count, adjective, count == 1 ? "" : "s"));
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

}  // namespace

Diagnosis diagnose(const Model& model, const Source& training, const at::Tensor& held_out) {
  if (!model.encoder) refuse("model.encoder is not set, so the model has no sparsity budget to be judged at");
  check_stack(model.dictionaries);
  require(training.features() == model.features(), "training has {} features, but the model has {}",
          training.features(), model.features());
  const SerialScope serial;
  const at::Tensor atoms = unit_rows(product(model.dictionaries)).contiguous();
  const CodeBudget budget{model.encoder->omp.sparsity, true, model.encoder->omp.nonnegative};
  const Survey found = survey(bounded_sample(training.undivided(), atoms.size(0), budget.sparsity, 0));
  const auto scaled = [&](const at::Tensor& rows) { return (rows.to(at::kDouble) / found.scale).to(atoms.dtype()); };
  const auto judge = [&](const Source& samples, const BudgetFit* levels) {
    BudgetFit fit = fit_to_budget(atoms, samples, budget, kRounding);
    if (levels) fit = {fit.coding, levels->noise, levels->tolerance};
    fit.tolerance = std::min(fit.tolerance, kLargestTolerance);
    return std::pair{fit, unexplained_of(atoms, samples, fit, budget).sum().item<int64_t>()};
  };

  const Source samples = found.nonzero.map(scaled).cached();
  const auto [fit, unexplained] = judge(samples, nullptr);
  Diagnosis diagnosis{.sparsity = budget.sparsity,
                      .noise = fit.coding.residuals.median().item<double>(),
                      .explained = 1 - static_cast<double>(unexplained) / static_cast<double>(samples.size()),
                      .doubtful = doubtful_atoms(model, fit, budget.nonnegative)};
  int64_t unexplained_held_out = 0;
  const int64_t others = held_out.defined() ? held_out.size(0) : 0;
  if (others > 0) {
    unexplained_held_out = judge(scaled(held_out), &fit).second;
    diagnosis.held_out_explained = 1 - static_cast<double>(unexplained_held_out) / static_cast<double>(others);
  }

  if (fit.tolerance == kLargestTolerance ||
      std::min(diagnosis.explained, diagnosis.held_out_explained.value_or(1)) < 1 - kMostUnexplained) {
    diagnosis.finding = Finding::kApproximate;
  } else if (unexplained + unexplained_held_out >= kVouchingUses || !diagnosis.doubtful.front().poor.empty()) {
    diagnosis.finding = Finding::kIncomplete;
  } else {
    diagnosis.finding = fit.tolerance == kRounding ? Finding::kExact : Finding::kNoisy;
  }
  diagnosis.message = message_of(diagnosis, unexplained + unexplained_held_out, samples.size() + others);
  return diagnosis;
}

}  // namespace ds2p
