#include <ds2p/algorithms/search/search.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include <ATen/ATen.h>

#include <ds2p/algorithms/alternation/hierarchy.h>
#include <ds2p/algorithms/coding/sparsity_trial.h>
#include <ds2p/algorithms/search/levelled_rows.h>
#include <ds2p/algorithms/search/regrow.h>
#include <ds2p/algorithms/search/repair.h>
#include <ds2p/algorithms/search/sparsity_estimate.h>
#include <ds2p/algorithms/starts/starts.h>
#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/algorithms/updates/shear.h>
#include <ds2p/algorithms/updates/updates.h>
#include <ds2p/core/learning/plateau.h>
#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/storage/state.h>
#include <ds2p/data/rows/bounded_sample.h>

namespace ds2p::internal {
namespace {

// The steps that it takes a change to settle. So many use the lasso at first, pass between estimates of the sparsity
// and the offset, spare new atoms from repair, and end a search that has nothing left to explain.
constexpr int64_t kRound = 4;
// After so many steps with no gain, plain steps and repairs have had their chance.
constexpr int64_t kLongStall = 12;
// A clear gain is this share of the squared residual, until that is exact.
constexpr double kLeastGain = 0.02;
constexpr double kExact = 1e-5;

// An atom that is fitted to a sample holds on to it, rightly or not. So each update leaves this share of them out.
constexpr double kLeftOut = 0.25;
// The cutoff halves when the search stalls with this share of its squared residual in the entries that were dropped.
constexpr double kDroppedShare = 0.25;

// Small problems stall longest and cost least, so a hopeful search waits for so many multiply-adds, or so many steps.
constexpr double kPatienceWork = 2e10;
constexpr double kMostPatience = 250;
// Samples that the coder misses stay unexplained for good, but suggest no atom. Stalls that end in a gain nearly all
// have a repair with this challenge.
constexpr double kSeriousChallenge = 0.1;

constexpr const char* kDense = "the data is not sparse enough to search";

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
        start_(allowed(start).contiguous()),
        current_(start_),
        best_(start_) {
    if (budget_.sparsity == 0) budget_.sparsity = greedy_options(start, {kFirstSparsity}).sparsity;
  }

  Source begin_stage(const Source& data) override {
    rows_ = std::make_unique<LevelledRows>(bounded_sample(data, best_.size(0), budget_.sparsity, options_.seed),
                                           options_.offset);
    if (options_.warmed_up && options_.budget.sparsity == 0)
      budget_.sparsity = dense_length(current_, rows_->few(), budget_.nonnegative);
    return rows_->samples();
  }

  // The samples move with the offset, so they are taken afresh.
  Step step(const Source& /*first_samples*/) override {
    ++steps_;
    const Source samples = rows_->samples();
    if (!options_.warm && !options_.warmed_up && steps_ <= kRound) return soft_step(samples);
    if (options_.warmed_up && steps_ == 1) {
      // Data that is not sparse has no atoms to find, and the search would only overfit its sample.
      if (const SparsityTrial trial = try_sparsity(current_, samples, budget_); trial.is_hopeless()) {
        if (options_.explain) revise_sparsity();
        separate_common_axes();
        return {{{"residual", trial.residual}, {"nonzeros", budget_.sparsity}}, kDense};
      }
      look_for_hierarchy(samples);
    }
    if (steps_ % kRound == 1) revise_sparsity();
    BudgetFit fit = fit_to_budget(current_, samples, budget_, kExplainedResidual, cutoff_share_ * clear_entry(budget_));
    Step report = judge(fit);
    if (is_plainly_dense(fit, samples)) {
      take_for_dense();
      if (options_.budget.sparsity > 0) report.converged = kDense;
      return report;
    }
    if (stalled_ > 0 && fit.dropped > kDroppedShare * fit.coding.residuals.square().sum().item<double>()) {
      cutoff_share_ /= 2;
      if (cutoff_share_ * clear_entry(budget_) < kMinorResidual) look_for_hierarchy(samples);
    }
    // Ever smaller entries would go on gaining a little.
    if (hierarchy_at_ && steps_ >= *hierarchy_at_ + longest_wait())
      report.converged = "the search found atoms that have absorbed others";
    const at::Tensor factors = sample_factors(fit);
    rows_->move_offset(current_, fit.coding, factors);
    if (steps_ % kRound == 0) rows_->try_offset(current_, fit, factors);
    const Source& moved = rows_->samples();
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
    state("is_mean", budget_.is_mean);
    state("current", current_);
    state("best", best_);
    state("best_offset", best_offset_);
    state("uses", uses_);
    state("best_score", best_score_);
    state("mark", mark_);
    state("cutoff_share", cutoff_share_);
    state("steps", steps_);
    state("revised_at", revised_at_);
    state("hierarchy_at", hierarchy_at_);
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
    return !options_.warm && stalled_ >= kLongStall && doubtful_samples(fit) > 0;
  }

  // One kind of mending a step, in turn.
  void mend(BudgetFit fit, const Source& samples) {
    if (length_.is_dense() || (options_.warm && stalled_ < kRound / 2)) return;
    const Random random(options_.seed, "repair", steps_);
    if (const int64_t phase = stalled_ % kLongStall; phase < kRound && wants_regrowth(fit)) {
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
    const LassoOptions lasso{
        .lambda = clear_entry(budget_), .max_atoms = budget_.longest_path(), .nonnegative = budget_.nonnegative};
    const Coding coding = code_all(current_, samples, lasso);
    move_to(least_squares_update()->update(layer(), samples, coding));
    best_ = current_;
    return {coding.measures()};
  }

  void look_for_hierarchy(const Source& samples) {
    if (!options_.leaves_hierarchy || hierarchy_at_ || !shows_absorption(best_, samples, budget_)) return;
    hierarchy_at_ = steps_;
    // The length that pays is ample, and trying longer codes would be most of the work.
    if (options_.budget.sparsity == 0) budget_.is_mean = false;
  }

  // In a hierarchy the usual code is short, and it is the small entries past its end that show the parents.
  void revise_sparsity() {
    if (hierarchy_at_ || options_.budget.sparsity > 0 || !length_.revise(current_, rows_->few(), budget_)) return;
    revised_at_ = steps_;
    best_score_ = mark_ = {};
    stalled_ = 0;
  }

  void take_for_dense() {
    const int64_t tried = budget_.sparsity;
    length_.take_for_dense();
    revise_sparsity();
    revised_at_ = steps_;
    // Atoms that were fitted to far too short codes are a worse start than the first ones.
    if (budget_.is_mean && budget_.sparsity > 2 * tried && !options_.warm) {
      current_ = best_ = start_;
      best_score_ = mark_ = {};
    }
    separate_common_axes();
  }

  void separate_common_axes() {
    if (options_.warm || !budget_.is_mean || budget_.nonnegative || options_.nonnegative_atoms) return;
    current_ = best_ = without_gaps(with_common_axes(best_, rows_->few(), budget_.sparsity - 1));
    best_score_ = mark_ = {};
  }

  // The square roots of the weights: [n] float64.
  [[nodiscard]] at::Tensor sample_factors(const BudgetFit& fit) const {
    at::Tensor factors = soft_factors(fit.coding, std::max(kMinorResidual, fit.cutoff));
    if (options_.warm) return factors;
    const int64_t count = factors.numel();
    Random random(options_.seed, "left out", steps_);
    return factors.index_fill_(0, at::tensor(random.choose(static_cast<int64_t>(kLeftOut * count), count), at::kLong),
                               0);
  }

  // How many steps without a clear gain end the search.
  [[nodiscard]] double patience_for(const BudgetFit& fit) const {
    // Noise that is larger than a clear entry can hide a missing atom.
    if (doubtful_samples(fit) == 0 && fit.noise < clear_entry(budget_)) return kRound;
    if (options_.warm) return kLongStall;
    const auto one_regrowth = static_cast<double>(kLongStall + kRound);
    // Memorised samples propose nothing, though they may lack an atom.
    if (memorised_samples(fit) == 0 && challenge_.value_or(1) < kSeriousChallenge) return one_regrowth;
    return longest_wait();
  }

  [[nodiscard]] double longest_wait() const {
    return std::clamp<double>(kPatienceWork / static_cast<double>(rows_->samples().size() * best_.numel()), kLongStall,
                              kMostPatience);
  }

  // The data does not look sparse, although the fit is close or has long stalled. The atoms of an inner layer are few,
  // and can take any time to look sparse.
  [[nodiscard]] bool is_plainly_dense(const BudgetFit& fit, const Source& samples) const {
    if (length_.is_dense()) return false;
    const double patience = patience_for(fit);
    const bool has_stalled =
        stalled_ ==
        static_cast<int64_t>(std::ceil(budget_.is_mean ? std::min<double>(kLongStall, patience) : patience));
    const bool is_due = budget_.is_mean && stalled_ > 0 && steps_ % kRound == 0;
    if (!has_stalled && !is_due) return false;
    const SparsityTrial trial = try_sparsity(current_, samples, budget_);
    return !trial.is_sparse() && (has_stalled || trial.residual < kMinorResidual);
  }

  Step judge(const BudgetFit& fit) {
    const auto count = static_cast<double>(fit.coding.codes.rows());
    const at::Tensor uses = fit.uses();
    const Score score{fit.coding.residuals.square().sum().item<double>(),
                      (uses > 0).sum().item<int64_t>() + ((uses > 0) & (uses < kVouchingUses)).sum().item<int64_t>()};
    const double price = options_.warm ? 0 : atom_price(fit, budget_);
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
    const double residual = std::sqrt(std::min(best_score_.squares, score.squares) / count);
    const double to_go =
        hierarchy_at_
            ? *hierarchy_at_ + longest_wait() - steps_
            : expected_wait(steps_, stalled_,
                            stalled_ < kLongStall ? std::min<double>(patience, kLongStall + kRound) : patience);
    Step report{fit.coding.measures(), std::nullopt, steps_ / (steps_ + to_go)};
    report.measures["unexplained"] = static_cast<double>(fit.unexplained().numel()) / count;
    // The refinement does more for dense data, once its length is settled.
    if (stalled_ >= patience || (length_.is_dense() && steps_ - revised_at_ >= kRound)) {
      report.converged = fmt::format("the search levelled off at a residual of {:.2g} of the signal, at sparsity {}",
                                     residual, budget_.sparsity);
    }
    return report;
  }

  SearchOptions options_;
  CodeBudget budget_;
  LengthGuess length_;
  at::Tensor start_;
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
  std::optional<int64_t> hierarchy_at_;
  int64_t stalled_ = 0;
};

}  // namespace

std::unique_ptr<LayerLearner> atom_search(const at::Tensor& start, const SearchOptions& options) {
  return std::make_unique<AtomSearch>(start, options);
}

}  // namespace ds2p::internal
