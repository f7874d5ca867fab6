#include <ds2p/algorithms/search/search.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include <ATen/ATen.h>

#include <ds2p/algorithms/alternation/hierarchy.h>
#include <ds2p/algorithms/search/levelled_rows.h>
#include <ds2p/algorithms/search/regrow.h>
#include <ds2p/algorithms/search/repair.h>
#include <ds2p/algorithms/search/sparsity_estimate.h>
#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/algorithms/updates/shear.h>
#include <ds2p/algorithms/updates/updates.h>
#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/storage/state.h>
#include <ds2p/data/rows/bounded_sample.h>

namespace ds2p::internal {
namespace {

// The first steps use the lasso, whose shrinkage keeps an atom from clinging to the sample that it started as.
constexpr int64_t kSoftSteps = 5;
constexpr double kSoftLambda = 0.26;  // As a share of a typical coefficient, 1/√sparsity.
// An atom that is fitted to a sample holds on to it, rightly or not. So each update leaves this share of them out.
constexpr double kLeftOut = 0.25;
// A sample's weight is 1/(its squared residual + this share of the mean one + the square of a minor one).
constexpr double kEvenShare = 0.3;
// A warm start is repaired only once plain steps have stalled this long, when a large residual means a real gap.
constexpr int64_t kWarmStall = 2;
// A stalled search with few samples to go regrows the atoms around them, and spares those from repairs for a while.
constexpr int64_t kStepsBetweenRegrowths = 12;
constexpr int64_t kSparedSteps = 3;
constexpr double kFewUnexplained = 0.2;

constexpr int64_t kStepsBetweenEstimates = 5;
// The cutoff halves when the search stalls with this share of its squared residual in the entries that were dropped.
constexpr double kDroppedShare = 0.25;
constexpr double kLowCutoff = 0.1;
// Data that shows no end to its codes in so long a stall has no atoms to wait for.
constexpr int64_t kDensePatience = 8;
// Leads over dense mixtures: less than the first shows dense data, and more than the second sparse data.
constexpr double kLeastLead = 2;
constexpr double kSureLead = 20;

constexpr double kExact = 1e-5;
constexpr double kLeastGain = 0.02;
// Small problems stall longest and cost least, so patience is a budget of multiply-adds.
constexpr double kPatienceWork = 2e10;
constexpr double kLeastPatience = 4;
constexpr double kLeastDoubtfulPatience = 8;
constexpr double kMostPatience = 250;
constexpr double kMostWarmPatience = 12;
// Noise of this level can hide a missing atom. With less, and no sample above it, patience shrinks in proportion.
constexpr double kHidingNoise = 0.25;
// Samples that the coder misses stay unexplained for good, but suggest no atom. So once a regrowth has had its chance,
// patience also shrinks with the square of the repairs' challenge. Stalls that end in a gain nearly all reach this one.
constexpr double kSeriousChallenge = 0.15;
constexpr double kLeastUnchallengedPatience = kStepsBetweenRegrowths + kSparedSteps + 1;

// How well some atoms explain the samples.
struct Score {
  double squares = std::numeric_limits<double>::infinity();  // The sum of the squared residuals.
  int64_t atoms = 0;                                         // Those in use. One with too few users counts twice.

  [[nodiscard]] double lead_over(const Score& other, double price) const {
    return other.squares - squares + price * static_cast<double>(other.atoms - atoms);
  }

  void exchange(State& state) {
    state("squares", squares);
    state("atoms", atoms);
  }
};

class AtomSearch final : public LayerLearner {
 public:
  AtomSearch(const at::Tensor& start, const SearchOptions& options)
      : options_(options),
        budget_(options.budget),
        length_(options.explain),
        current_(allowed(start).contiguous()),
        best_(current_) {
    if (budget_.sparsity == 0) budget_.sparsity = greedy_options(start, {kFirstSparsity}).sparsity;
  }

  Source begin_stage(const Source& data) override {
    rows_ = std::make_unique<LevelledRows>(bounded_sample(data, best_.size(0), budget_.sparsity, options_.seed),
                                           options_.offset);
    return rows_->samples();
  }

  // The samples move with the offset, so they are taken afresh.
  Step step(const Source& /*first_samples*/) override {
    ++steps_;
    const Source samples = rows_->samples();
    if (!options_.warm && !options_.warmed_up && steps_ <= kSoftSteps) return soft_step(samples);
    if (steps_ % kStepsBetweenEstimates == 1) revise_sparsity();
    if (options_.warmed_up && !uses_.defined() && samples.size() * current_.numel() > kLargeSearch) {
      // Other data has no atoms to find, and the search would only overfit its sample.
      if (const SparsityTrial trial = try_sparsity(current_, samples, budget_);
          !trial.sparse && lead_over_mixtures(current_, samples, budget_) < kClearLead) {
        take_for_dense();
        return {{{"residual", trial.residual}, {"nonzeros", budget_.sparsity}},
                "the data is not sparse enough to search"};
      }
    }
    BudgetFit fit = fit_to_budget(current_, samples, budget_, kExplainedResidual, cutoff_share_ * clear_entry(budget_));
    Step report = judge(fit, samples);
    if (stalled_ > 0 && fit.dropped > kDroppedShare * fit.coding.residuals.square().sum().item<double>()) {
      cutoff_share_ /= 2;
      // Ever smaller entries would go on gaining a little.
      if (cutoff_share_ < kLowCutoff && budget_.is_mean && shows_absorption(best_, samples, budget_))
        report.converged = "the search found atoms that have absorbed others";
    }
    const at::Tensor factors = sample_factors(fit);
    rows_->move_offset(current_, fit.coding, factors);
    if (steps_ % kStepsBetweenEstimates == 0) rows_->try_offset(current_, fit, factors);
    const Source moved = rows_->samples();
    move_to(weighted_least_squares(layer(), moved, fit.coding, factors));
    mend(fit, moved);
    return report;
  }

  [[nodiscard]] const at::Tensor& dictionary() const override { return best_; }

  [[nodiscard]] EncoderOptions encoder() const override { return {.omp = greedy_options(best_, budget_)}; }

  [[nodiscard]] Model model() const override { return {{best_}, encoder(), {}, subtracting(best_offset_)}; }

  [[nodiscard]] at::Tensor trusted_atoms() const override {
    if (!uses_.defined()) return best_;
    const at::Tensor trusted = best_.index({uses_ >= kVouchingUses});
    return 2 * trusted.size(0) >= best_.size(0) ? trusted : best_;
  }

  void exchange(State& state) override {
    state("sparsity", budget_.sparsity);
    state("current", current_);
    state("best", best_);

    state("best_offset", best_offset_);
    state("uses", uses_);
    state("best_score", best_score_);
    state("mark", mark_);
    state("cutoff_share", cutoff_share_);

    state("steps", steps_);
    state("revised_at", revised_at_);
    state("stalled", stalled_);
    state("challenge", challenge_);
    length_.exchange(state);
    rows_->exchange(state);
  }

 private:
  [[nodiscard]] Layer layer() const { return {current_, 0, options_.nonnegative_atoms}; }

  // Zero rows stay. Signed codes let an atom turn round, to keep its larger part.
  [[nodiscard]] at::Tensor allowed(const at::Tensor& atoms) const {
    if (!options_.nonnegative_atoms) return unit_rows(atoms);
    const at::Tensor turned = at::where(atoms.sum(1, /*keepdim=*/true) < 0, -atoms, atoms);
    return unit_rows((budget_.nonnegative ? atoms : turned).relu());
  }

  void move_to(const at::Tensor& atoms) {
    if (!std::isfinite(atoms.sum().item<double>())) throw Divergence("the search gave NaN or an infinity");
    current_ = allowed(atoms);
  }

  // Zero rows become random atoms, which no sample will use.
  [[nodiscard]] at::Tensor without_gaps(const at::Tensor& atoms) const {
    const at::Tensor gaps = (atoms.norm(2, 1) == 0).nonzero().squeeze(1);
    const at::Tensor spares = normal_rows(gaps, atoms.size(1), options_.seed, "spare atoms").to(atoms.dtype());
    return atoms.index_copy(0, gaps, allowed(spares));
  }

  // Samples that an atom of their own explains.
  [[nodiscard]] int64_t memorised_samples(const BudgetFit& fit) const {
    const at::Tensor uses = fit.uses();
    return options_.warm ? 0 : uses.masked_select(uses < kVouchingUses).sum().item<int64_t>();
  }

  [[nodiscard]] int64_t doubtful_samples(const BudgetFit& fit) const {
    return fit.unexplained().numel() + memorised_samples(fit);
  }

  [[nodiscard]] bool wants_regrowth(const BudgetFit& fit) const {
    if (options_.warm || stalled_ < kStepsBetweenRegrowths || fit.noise >= kHidingNoise) return false;
    const auto doubtful = static_cast<double>(doubtful_samples(fit));
    return doubtful > 0 && doubtful < kFewUnexplained * static_cast<double>(fit.coding.codes.rows());
  }

  // One kind of mending a step, in turn.
  void mend(BudgetFit fit, const Source& samples) {
    if (options_.warm && stalled_ < kWarmStall) return;
    const Random random(options_.seed, "repair", steps_);
    if (const int64_t phase = stalled_ % kStepsBetweenRegrowths; phase <= kSparedSteps && wants_regrowth(fit)) {
      if (phase == 0) move_to(regrow(current_, samples, fit, budget_, random));
    } else if (steps_ % 2 == 0) {
      fit.coding = refit_all(current_, samples, fit.coding.codes, budget_.nonnegative);
      const auto [atoms, challenge] =
          repair(current_, samples, fit, budget_, options_.warm ? Temper::kCautious : Temper::kBold, random);
      move_to(atoms);
      challenge_ = std::max(challenge, challenge_.value_or(0));
    } else {
      move_to(untangle(current_, fit.coding.codes));
    }
  }

  Step soft_step(const Source& samples) {
    const LassoOptions lasso{.lambda = kSoftLambda / std::sqrt(budget_.sparsity),
                             .max_atoms = 2 * budget_.sparsity + 8,
                             .nonnegative = budget_.nonnegative};
    const Coding coding = code_all(current_, samples, lasso);
    move_to(least_squares_update()->update(layer(), samples, coding));
    best_ = current_;
    return {coding.measures()};
  }

  void revise_sparsity() {
    if (options_.budget.sparsity > 0 || !length_.revise(current_, rows_->few(), budget_)) return;
    revised_at_ = steps_;
    best_score_ = mark_ = {};
    stalled_ = 0;
  }

  void take_for_dense() {
    if (length_.is_dense()) return;
    length_.take_for_dense();
    revise_sparsity();
  }

  // The square roots of the weights: [n] float64.
  [[nodiscard]] at::Tensor sample_factors(const BudgetFit& fit) const {
    const Coding& coding = fit.coding;
    const double level =
        std::hypot(std::sqrt(kEvenShare) * coding.rms_residual(), std::max(kMinorResidual, fit.cutoff));
    at::Tensor factors = outlier_factors(softly_clipped(coding.residuals, level), coding.residuals);
    if (options_.warm) return factors;
    const int64_t count = factors.numel();
    Random random(options_.seed, "left out", steps_);
    return factors.index_fill_(0, at::tensor(random.choose(static_cast<int64_t>(kLeftOut * count), count), at::kLong),
                               0);
  }

  // How many steps without a clear gain end the search.
  [[nodiscard]] double patience_for(const BudgetFit& fit) const {
    const auto work = static_cast<double>(fit.coding.codes.rows() * best_.numel());
    const double longest =
        std::clamp(kPatienceWork / work, kLeastDoubtfulPatience, options_.warm ? kMostWarmPatience : kMostPatience);
    const double doubt = doubtful_samples(fit) > 0 ? 1 : std::min(fit.noise / kHidingNoise, 1.0);
    // Memorised samples propose nothing, though they may lack an atom.
    const double challenge = memorised_samples(fit) > 0 ? 1 : challenge_.value_or(1);
    const double challenged = kMostPatience * std::pow(challenge / kSeriousChallenge, 2);
    return std::clamp(doubt * longest, kLeastPatience, std::max(challenged, kLeastUnchallengedPatience));
  }

  // Codes show no end in a long stall, or they leave little and yet do no better than on dense mixtures.
  [[nodiscard]] bool is_plainly_dense(const BudgetFit& fit, const Source& samples, double patience) const {
    if (length_.is_dense()) return false;
    // The atoms of an inner layer are few, and their codes can take long to show an end.
    const double wait = budget_.is_mean ? std::min<double>(kDensePatience, patience) : patience;
    if (stalled_ == static_cast<int64_t>(std::ceil(wait)))
      return !codes_end(current_, samples, fit.coding, budget_) &&
             lead_over_mixtures(current_, samples, budget_) < kSureLead;
    return budget_.is_mean && steps_ % (2 * kStepsBetweenEstimates) == 0 && fit.noise > kExplainedResidual &&
           fit.noise < kHidingNoise / 2 && lead_over_mixtures(current_, samples, budget_) < kLeastLead;
  }

  Step judge(const BudgetFit& fit, const Source& samples) {
    const auto count = static_cast<double>(samples.size());
    const at::Tensor uses = fit.uses();
    const Score score{fit.coding.residuals.square().sum().item<double>(),
                      (uses > 0).sum().item<int64_t>() + ((uses > 0) & (uses < kVouchingUses)).sum().item<int64_t>()};
    const double price = options_.warm ? 0 : atom_price(fit);
    if (score.lead_over(best_score_, price) > 0) {
      best_score_ = score;
      best_ = without_gaps(current_);
      best_offset_ = rows_->offset();
      uses_ = uses;
    }
    ++stalled_;
    if (score.lead_over(mark_, price) > kLeastGain * score.squares + count * kExact * kExact) {
      mark_ = score;
      stalled_ = 0;
    }
    if (stalled_ <= 1) challenge_.reset();

    const double patience = patience_for(fit);
    if (is_plainly_dense(fit, samples, patience)) take_for_dense();
    const double residual = std::sqrt(std::min(best_score_.squares, score.squares) / count);
    Step report{fit.coding.measures(), std::nullopt,
                std::max(std::log(residual) / std::log(kExact), stalled_ / patience)};
    report.measures["unexplained"] = static_cast<double>(fit.unexplained().numel()) / count;
    // The refinement does more for dense data, once its length is settled.
    if (stalled_ >= patience ||
        (length_.is_dense() && (options_.budget.sparsity > 0 || steps_ - revised_at_ >= kStepsBetweenEstimates))) {
      report.converged = fmt::format("the search levelled off at a residual of {:.2g} of the signal, at sparsity {}",
                                     residual, budget_.sparsity);
    }
    return report;
  }

  SearchOptions options_;
  CodeBudget budget_;
  LengthGuess length_;
  at::Tensor current_;
  at::Tensor best_;
  std::unique_ptr<LevelledRows> rows_;
  at::Tensor best_offset_;
  at::Tensor uses_;  // Of the best atoms.
  Score best_score_;
  Score mark_;                       // At the last clear gain.
  std::optional<double> challenge_;  // The largest of this stall's repairs, once it has had one.

  double cutoff_share_ = 1;
  int64_t steps_ = 0;
  int64_t revised_at_ = 0;
  int64_t stalled_ = 0;
};

}  // namespace

std::unique_ptr<LayerLearner> atom_search(const at::Tensor& start, const SearchOptions& options) {
  return std::make_unique<AtomSearch>(start, options);
}

}  // namespace ds2p::internal
