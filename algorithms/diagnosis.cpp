#include <ds2p/algorithms/diagnosis.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/algorithms/bounded_sample.h>
#include <ds2p/algorithms/budget_fit.h>
#include <ds2p/algorithms/overlaps.h>
#include <ds2p/algorithms/sparsity_estimate.h>
#include <ds2p/algorithms/updates.h>
#include <ds2p/data/survey.h>

namespace ds2p {
namespace {

// Residuals, as shares of the rms signal norm. Below the first is rounding, and no noise excuses more than the second.
constexpr double kRounding = 1.2e-5;
constexpr double kLargestTolerance = 0.45;
constexpr double kMostUnexplained = 0.3;
constexpr double kMostSystematic = 0.15;
constexpr double kDuplicate = 0.99;
// How many standard deviations above chance a count of misses must be.
constexpr double kDeviations = 5;
// Made-up samples for each real one.
constexpr int64_t kControls = 3;

struct Trial {
  BudgetFit fit;
  int64_t unexplained = 0;

  [[nodiscard]] int64_t samples() const { return fit.coding.codes.rows(); }
  [[nodiscard]] double explained() const {
    return 1 - static_cast<double>(unexplained) / static_cast<double>(samples());
  }
};

// Codes `samples`, and holds them to the noise of `first`, or else to their own.
Trial try_on(const at::Tensor& atoms, const Source& samples, CodeBudget budget, bool retry,
             const Trial* first = nullptr) {
  constexpr int64_t kMostRetried = 4096;
  BudgetFit fit = (retry ? fit_to_budget : first_fit)(atoms, samples, budget, kRounding);
  if (first) fit = {fit.coding, first->fit.noise, first->fit.tolerance};
  fit.tolerance = std::min(fit.tolerance, kLargestTolerance);
  const at::Tensor misfits = fit.unexplained();
  if (!retry || fit.tolerance == kLargestTolerance) return {fit, misfits.numel()};
  // The budget is for the mean, so a sample that does not fit it is explained if a longer code reaches the noise.
  budget.sparsity = std::max(std::min(2 * budget.sparsity + 16, samples.features() / 4), budget.sparsity);
  OmpOptions longer = greedy_options(atoms, budget);
  longer.tolerance = std::max(fit.noise, kRounding);
  const at::Tensor left = code_all(atoms, samples.subset(misfits.slice(0, 0, kMostRetried)), longer).residuals;
  return {fit, misfits.numel() - (left <= longer.tolerance).sum().item<int64_t>()};
}

// Samples that the atoms do explain: the same entries dealt out to other samples, plus noise of the usual size.
// The coder's misses on these are no fault of the model's.
at::Tensor made_up_samples(const at::Tensor& atoms, const BudgetFit& fit) {
  SparseCodes codes = SparseCodes::concatenate(std::vector(kControls, fit.coding.codes));
  codes.indices = codes.indices.index_select(0, permutation(codes.entries(), Random(0, "made up")));
  const at::Tensor noise = normal_rows(at::arange(codes.rows()), atoms.size(1), 0, "made up").to(atoms.dtype());
  return reconstruct(codes, atoms).add(noise, fit.coding.residuals.median().item<double>() / std::sqrt(atoms.size(1)));
}

// The share of the explained samples' squared residual that refitting the atoms would remove, beyond the share that
// each atom takes of any noise. It tells small errors in all the atoms from noise.
double systematic_share(const at::Tensor& atoms, const Source& samples, const BudgetFit& fit, bool nonnegative) {
  constexpr int64_t kMostAtoms = 8192;  // Past this, their Gram matrix costs too much.
  if (atoms.size(0) > kMostAtoms) return 0;
  const at::Tensor rows = (fit.coding.residuals <= fit.tolerance).nonzero().squeeze(1);
  const Coding before = fit.coding.select(rows);
  const Source explained = samples.subset(rows);
  const Coding after =
      refit_all(least_squares_update()->update(atoms, explained, before), explained, before.codes, nonnegative);
  return 1 - std::pow(after.rms_residual() / before.rms_residual(), 2) - 1.5 * atoms.size(0) / rows.numel();
}

// Atoms whose users mostly miss the budget, and more often than those of other atoms by a binomial test.
at::Tensor poor_atoms(const BudgetFit& fit) {
  const at::Tensor misses = fit.misses();
  const at::Tensor uses = fit.uses().to(at::kDouble);
  const at::Tensor rate = (misses.sum() / uses.sum()).clamp_max(1);
  return (misses >= kVouchingUses) & (2 * misses >= uses) &
         (misses - rate * uses > kDeviations * (rate * (1 - rate) * uses).sqrt());
}

std::vector<int64_t> places_of(const at::Tensor& flags) {
  const at::Tensor places = flags.nonzero().squeeze(1).contiguous();
  return {places.const_data_ptr<int64_t>(), places.const_data_ptr<int64_t>() + places.numel()};
}

// Fills in the doubtful atoms, from layer 1's `uses` and `poor` flags. Returns how many upper atoms are needed, but
// by so few below that other atoms would do as well.
int64_t list_doubts(const Model& model, at::Tensor uses, at::Tensor poor, Diagnosis& diagnosis) {
  int64_t loose = 0;
  for (int64_t l = 0; l < model.depth(); ++l) {
    const at::Tensor atoms = unit_rows(product(at::TensorList(model.dictionaries).slice(l)));
    const at::Tensor cosines =
        std::get<0>(largest_overlaps(atoms, 1, model.encoder && model.encoder->omp.nonnegative)).squeeze(1);
    const at::Tensor rare = uses < kVouchingUses;
    diagnosis.doubtful.push_back({model.span(l), places_of(rare), places_of(cosines > kDuplicate), places_of(poor)});
    if (l > 0) loose += (rare & (uses > 0)).sum().item<int64_t>();
    // An upper atom is poor if most of the atoms that mix it are.
    const at::Tensor mixes = (model.dictionaries[l].abs() > kRounding).to(at::kDouble).t();
    uses = mixes.mv((l == 0 ? ~rare : uses > 0).to(at::kDouble));
    poor = 2 * mixes.mv(poor.to(at::kDouble)) > uses;
  }
  return loose;
}

std::string doubts_in_words(const std::vector<DoubtfulAtoms>& layers) {
  std::string words;
  for (const auto& [kind, adjective] : kDoubts) {
    size_t count = 0;
    for (const DoubtfulAtoms& layer : layers) count += (layer.*kind).size();
    if (count > 0) words += fmt::format("; {} {} atom{}", count, adjective, count == 1 ? "" : "s");
  }
  return words;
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

  const Source signals = found.nonzero.map(scaled).cached();
  // A large residual that falls evenly is that of natural data. It is no coder's fault, and no atom's.
  const SparsityTrial glance = try_sparsity(atoms, signals, budget);
  const bool may_be_sparse = glance.sparse || glance.is_close();
  const Trial trial = try_on(atoms, signals, budget, may_be_sparse);
  Diagnosis diagnosis{.sparsity = budget.sparsity,
                      .noise = trial.fit.coding.residuals.median().item<double>(),
                      .explained = trial.explained()};
  int64_t unexplained = trial.unexplained;
  int64_t samples = trial.samples();
  if (held_out.defined() && held_out.size(0) > 0) {
    const Trial fresh = try_on(atoms, scaled(held_out), budget, may_be_sparse, &trial);
    diagnosis.held_out_explained = fresh.explained();
    unexplained += fresh.unexplained;
    samples += fresh.samples();
  }
  const bool approximate =
      !may_be_sparse || trial.fit.tolerance == kLargestTolerance ||
      std::min(diagnosis.explained, diagnosis.held_out_explained.value_or(1)) < 1 - kMostUnexplained;
  at::Tensor poor = poor_atoms(trial.fit) & at::scalar_tensor(may_be_sparse, at::kBool);
  double by_chance = 0;
  if (!approximate && (unexplained >= kVouchingUses || poor.any().item<bool>())) {
    const Trial control = try_on(atoms, made_up_samples(atoms, trial.fit), budget, may_be_sparse, &trial);
    by_chance = (static_cast<double>(control.unexplained) + 0.5) * samples / control.samples();
    poor &= control.fit.misses() < trial.fit.misses();
  }
  const int64_t loose = list_doubts(model, trial.fit.uses(), poor, diagnosis);

  const auto conclude = [&](Finding finding, const std::string& message) {
    diagnosis.finding = finding;
    diagnosis.message = message + doubts_in_words(diagnosis.doubtful);
    return diagnosis;
  };
  if (approximate) {
    return conclude(
        Finding::kApproximate,
        fmt::format("the fit is approximate, with a median residual of {:.2g} of the signal: either the data "
                    "is not {}-sparse, or atoms were missed",
                    diagnosis.noise, budget.sparsity));
  }
  if (unexplained >= by_chance + kDeviations * std::sqrt(by_chance) + kVouchingUses || poor.any().item<bool>()) {
    return conclude(Finding::kIncomplete,
                    fmt::format("atoms are missing or wrong: {} of {} samples miss the budget, and {} stay unexplained",
                                trial.fit.unexplained().numel(), trial.samples(), trial.unexplained));
  }
  if (loose > 0) {
    return conclude(
        Finding::kIncomplete,
        fmt::format("the product explains the samples, but its layers are not pinned down: {} of the upper atoms "
                    "have only one or two users",
                    loose));
  }
  const std::string but =
      unexplained > 0 ? fmt::format(", but for {} of {} that the coder may have missed", unexplained, samples) : "";
  if (trial.fit.tolerance == kRounding)
    return conclude(Finding::kExact, "no atom is missing: the samples are explained to rounding" + but);
  if (systematic_share(atoms, signals, trial.fit, budget.nonnegative) > kMostSystematic) {
    return conclude(
        Finding::kIncomplete,
        fmt::format("the atoms are not exact: much of the residual, {:.2g} of the signal, is their error and not noise",
                    diagnosis.noise));
  }
  return conclude(
      Finding::kNoisy,
      fmt::format("no atom seems missing: the samples are explained up to an even residual of {:.2g} of the signal{}",
                  diagnosis.noise, but));
}

}  // namespace ds2p
