#include <ds2p/algorithms/alternation/altmin_coding.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/core/learning/learner.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/storage/state.h>

namespace ds2p::internal {
namespace {

class ScheduledCoding final : public CodingStep {
 public:
  ScheduledCoding(const CodeBudget& budget, const AltMinOptions& options)
      : epsilons_(options.epsilons),
        threshold_(options.threshold.value_or(9.0 * budget.sparsity)),
        lasso_{.tolerance = epsilons_.front(), .nonnegative = budget.nonnegative} {}

  Coding code(const at::Tensor& dictionary, const Source& samples) override {
    lasso_.tolerance = epsilons_[std::min(calls_++, std::ssize(epsilons_) - 1)];
    const double cutoff = threshold_ * lasso_.tolerance;
    Coding coding = code_all(dictionary, samples, lasso_,
                             [&](const at::Tensor& /*atoms*/, const at::Tensor& /*signals*/, const SparseCodes& codes) {
                               return codes.filter(codes.values.abs() > cutoff);
                             });
    if (coding.codes.entries() == 0) {
      throw Divergence(
          fmt::format("ε = {} and a threshold of {:.3g} zero every code: lower altmin.epsilons or altmin.threshold",
                      lasso_.tolerance, cutoff));
    }
    return coding;
  }

  [[nodiscard]] EncoderOptions encoder() const override {
    return {.coder = Coder::kLasso, .lasso = lasso_, .cutoff = threshold_ * lasso_.tolerance};
  }

  [[nodiscard]] std::optional<bool> exhausted() const override { return calls_ >= std::ssize(epsilons_); }

  void exchange(State& state) override {
    state("lasso", lasso_);
    state("calls", calls_);
  }

 private:
  std::vector<double> epsilons_;
  double threshold_;
  LassoOptions lasso_;
  int64_t calls_ = 0;
};

class AdaptiveCoding final : public CodingStep {
 public:
  AdaptiveCoding(const CodeBudget& budget, bool fitted)
      : budget_(budget),
        fitted_(fitted),

        lasso_{.nonnegative = budget.nonnegative} {}

  Coding code(const at::Tensor& dictionary, const Source& samples) override {
    const bool fitted = fitted_ || cutoff_ > 0;  // As given, or by earlier batches.
    if (fitted && !last_.residuals.defined()) {
      last_ = fit_to_budget(dictionary, samples, budget_, kFittedBelow).coding;
      mean_length_ = std::max(static_cast<double>(budget_.sparsity), last_.codes.mean_nonzeros());
    }
    const bool first = !last_.residuals.defined();
    const SparseCodes supports =
        first ? SparseCodes::zeros(samples.size(), dictionary.size(0), dictionary.scalar_type()) : last_.codes;
    const Coding kept = refit_all(dictionary, samples, supports, budget_.nonnegative);
    const double rounding = rounding_level(dictionary.scalar_type());
    const auto typical = kept.residuals.median().item<double>();
    lasso_.tolerance = std::max((first ? kFirstTolerance : kTolerance) * typical, rounding);

    at::Tensor doubtful = kept.residuals > rounding;
    if (!first) doubtful &= (kept.residuals > kStalled * last_.residuals) | (kept.residuals > kStandsOut * typical);
    const at::Tensor picked = doubtful.nonzero().squeeze(1);
    // A few hard samples may need a long path. When all are recoded, most of what a long one finds is noise.
    const int64_t sparsity = budget_.sparsity;
    lasso_.max_atoms = 2 * picked.size(0) > samples.size() ? 2 * sparsity + 2 : budget_.longest_path();
    const double noise = std::min(kNoiseDeviations * lasso_.tolerance / std::sqrt(dictionary.size(1)), kLargestNoise);
    // What enters the path later than this would not survive the cutoff.
    lasso_.lambda = noise / 3;
    const SparseCodes all = kept.codes.replace(picked, recode(dictionary, samples.subset(picked)));

    const double between = kBetween * std::sqrt(lasso_.tolerance / std::sqrt(sparsity));
    cutoff_ = std::max({noise, rounding, between, budget_.is_mean ? all.cutoff_for(kBudgetSlack * mean_length_) : 0});
    SparseCodes pruned = all.filter(all.values.abs() > cutoff_);
    if (!budget_.is_mean) pruned = pruned.keep_largest(sparsity);
    last_ = refit_all(dictionary, samples, pruned, budget_.nonnegative).improve(picked, kept.select(picked), cutoff_);
    return last_;
  }

  [[nodiscard]] EncoderOptions encoder() const override {
    EncoderOptions options{.coder = Coder::kLasso, .lasso = lasso_, .cutoff = cutoff_};
    // On exact data ε ends near rounding, and new samples get one try each, so they may need the long path.
    if (lasso_.tolerance < kExactBelow) options.lasso.max_atoms = budget_.longest_path();
    return options;
  }

  void forget_samples() override { last_ = {}; }

  void exchange(State& state) override {
    state("lasso", lasso_);
    state("mean_length", mean_length_);
    state("cutoff", cutoff_);
    state("codes", last_.codes);
    state("residuals", last_.residuals);
  }

 private:
  // ε, as a share of the median residual that the kept supports leave: at first that of no atoms at all.
  static constexpr double kFirstTolerance = 0.4;
  static constexpr double kTolerance = 0.8;
  static constexpr double kExactBelow = 0.1;
  static constexpr double kFittedBelow = 1e-4;
  // A sample is coded afresh if its residual is above these multiples of its last one, or of the median.
  static constexpr double kStalled = 0.9;
  static constexpr double kStandsOut = 3;
  // Entries that a residual of norm ε would explain as chance are dropped, up to this share of the rms signal.
  static constexpr double kNoiseDeviations = 2.75;
  static constexpr double kLargestNoise = 0.2;
  // So are those below this share of the geometric mean of ε and a typical entry. As ε falls, the entries that make up
  // for an atom's error fall with it, and would otherwise go on hiding that error from the update.
  static constexpr double kBetween = 0.2;
  // Room for the rare signal whose ℓ1 code is not its sparsest.
  static constexpr double kBudgetSlack = 1.02;

  [[nodiscard]] SparseCodes recode(const at::Tensor& dictionary, const Source& samples) const {
    const auto refitted = [&](const at::Tensor& atoms, const at::Tensor& signals, const SparseCodes& codes) {
      return refit(atoms, signals, codes, budget_.nonnegative);
    };
    const auto [codes, residuals] = code_all(dictionary, samples, lasso_, refitted);
    // What even the longest path leaves unfinished is junk, whose many entries would crowd true ones out of the budget.
    const at::Tensor lengths = codes.offsets.diff();
    at::Tensor unfinished = lengths >= budget_.longest_path();
    // With fitted atoms, so is what a shorter path leaves far from finished.
    if (fitted_)
      unfinished |= (lengths >= lasso_.max_atoms.value_or(0)) &
                    (residuals > std::max(kStandsOut * lasso_.tolerance, kMinorResidual));
    const at::Tensor junk = unfinished.nonzero().squeeze(1);
    return codes.replace(junk, codes.select(junk).keep_largest(budget_.sparsity));
  }

  CodeBudget budget_;
  bool fitted_;

  LassoOptions lasso_;
  double mean_length_ = static_cast<double>(budget_.sparsity);  // Or more, if longer codes are exact.
  double cutoff_ = 0;
  Coding last_;
};

}  // namespace

std::unique_ptr<CodingStep> altmin_coding(const CodeBudget& budget, const AltMinOptions& options, bool fitted) {
  if (options.epsilons.empty()) return std::make_unique<AdaptiveCoding>(budget, fitted);
  return std::make_unique<ScheduledCoding>(budget, options);
}

}  // namespace ds2p::internal
