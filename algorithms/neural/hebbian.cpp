#include <ds2p/algorithms/neural/hebbian.h>

#include <algorithm>
#include <array>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/blocked_product.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/core/storage/state.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kUsesInBatch = 200;
// At this rate, which is the paper's m/2k, a step halves the error.
constexpr double kFirstRate = 0.5;
// Once the noise of the batches outweighs the error, the rate falls as 1/t, which averages it away. The run ends when
// that average has taken in this many uses of each atom.
constexpr double kAveragedUses = 8000;
constexpr double kLeastStep = 1e-6;
constexpr int64_t kMostSteps = 200;  // In batches of the default size.
// The rules assume that thresholding finds the support. They are given this long to bring that about.
constexpr double kTrialUses = 4000;
constexpr double kLeastDecoded = 0.7;

// Sums over a batch.
struct Sums {
  at::Tensor pulls;   // [atoms, features]
  at::Tensor totals;  // float64: the entries' magnitudes, their count, the squared residuals and the decoded samples.
};

class HebbianLearner final : public Learner {
 public:
  HebbianLearner(const at::Tensor& start, HebbianRule rule, const CodeBudget& budget, std::optional<int64_t> batch_size)
      : rule_(rule),
        budget_(budget),
        batch_size_(batch_size.value_or(kUsesInBatch * start.size(0) / budget.sparsity)),
        dictionary_(unit_rows(start).contiguous()) {}

  [[nodiscard]] std::optional<int64_t> batch_size() const override { return batch_size_; }

  Step step(const Source& batch) override {
    place_threshold(batch);
    const at::Tensor gram =
        rule_ == HebbianRule::kUnbiased ? blocked_product(dictionary_, dictionary_.t()) : at::Tensor();
    const Source own = batch.own();
    const Sums sums{at::zeros_like(dictionary_), at::zeros({4}, at::kDouble)};
    reduce_blocks(
        own.size(), Source::kBlockRows,
        [&](const Block& block, int /*worker*/) { return sum(own.slice(block.begin, block.end), gram); },
        [&](const Sums& part) {
          sums.pulls.add_(part.pulls);
          sums.totals.add_(part.totals);
        });
    for (const at::Tensor& values : {sums.pulls, sums.totals}) batch.division().sum(values);
    const auto totals = sums.totals.accessor<double, 1>();
    const auto [magnitude, entries, squared_residual, decoded] = std::array{totals[0], totals[1], totals[2], totals[3]};

    // An estimate of each atom's error. A small batch gives few atoms a say, and must not throw those far.
    const auto atoms = static_cast<double>(dictionary_.size(0));
    const double uses = std::max(entries / atoms, 1e-9);
    at::Tensor move = sums.pulls / std::max(magnitude / atoms, 8 * threshold_);
    move = move - dictionary_ * (move * dictionary_).sum(1, true);
    if (!std::isfinite(move.sum().item<double>())) throw Divergence("the Hebbian step gave NaN or an infinity");
    // While the error leads, one step goes the way of the last. Once noise does, it undoes part of it.
    if (averaged_ > 0 || (last_move_.defined() && (move * last_move_).sum().item<double>() < 0)) averaged_ += uses;
    const double rate = kFirstRate / (1 + kFirstRate * averaged_ / std::max<double>(uses, kUsesInBatch));
    dictionary_ = unit_rows(dictionary_.add(move, rate));
    last_move_ = move;
    seen_ += std::max(uses, static_cast<double>(batch.size() * budget_.sparsity) / atoms);

    const auto count = static_cast<double>(batch.size());
    return {{{"residual", std::sqrt(squared_residual / count)},
             {"nonzeros", entries / count},
             {"decoded", decoded / count},
             {"threshold", threshold_},
             {"rate", rate}},
            judge(decoded / count, rate * move.norm().item<double>() / std::sqrt(atoms)),
            std::max(averaged_ / kAveragedUses, seen_ / (kMostSteps * kUsesInBatch))};
  }

  [[nodiscard]] Model model() const override {
    return {{dictionary_},
            EncoderOptions{.coder = Coder::kThreshold,
                           .threshold = {.threshold = threshold_, .nonnegative = budget_.nonnegative}}};
  }

  void exchange(State& state) override {
    state("dictionary", dictionary_);
    state("last_move", last_move_);
    state("threshold", threshold_);
    state("averaged", averaged_);
    state("seen", seen_);
  }

 private:
  [[nodiscard]] at::Tensor strengths(const at::Tensor& correlations) const {
    return budget_.nonnegative ? correlations.relu() : correlations.abs();
  }

  // Halfway between the weakest correlation that the budget admits and the strongest that it does not, for the median
  // sample. Where thresholding decodes, that is the middle of the gap.
  void place_threshold(const Source& batch) {
    const at::Tensor signals = batch.subset(at::arange(std::min(batch.size(), Source::kBlockRows))).gathered();
    const at::Tensor sizes = at::constant_pad_nd(strengths(signals.mm(dictionary_.t())), {0, 1});
    const at::Tensor leaders = std::get<0>(sizes.topk(budget_.sparsity + 1, 1));
    threshold_ = std::max(leaders.slice(1, -2).mean(1).median().item<double>(), kLeastStep);
  }

  [[nodiscard]] SparseCodes decode(const at::Tensor& correlations) const {
    return SparseCodes::from_dense(correlations * at::threshold(strengths(correlations), threshold_, 0).sign_());
  }

  [[nodiscard]] Sums sum(const at::Tensor& signals, const at::Tensor& gram) const {
    const at::Tensor correlations = signals.mm(dictionary_.t());
    const SparseCodes codes = decode(correlations);
    const at::Tensor residuals = signals - reconstruct(codes, dictionary_);
    SparseCodes signs{codes.offsets, codes.indices, codes.values.sign(), codes.atoms};
    at::Tensor errors = residuals;
    if (gram.defined()) {
      // One decoding for each entry (y, j). Projected off d_j, atom i has the correlation c_i − G_ij·c_j. What the
      // projected atoms leave differs from what the plain ones do only along d_j, which the step ignores.
      const at::Tensor rows = codes.entry_rows();
      const at::Tensor projected = correlations.index_select(0, rows).addcmul_(gram.index_select(0, codes.indices),
                                                                               codes.values.unsqueeze(1), -1);
      errors = signals.index_select(0, rows) - reconstruct(decode(projected), dictionary_);
      signs.offsets = at::arange(codes.entries() + 1);
    }
    return {codes.entries() > 0 ? reconstruct(signs.transposed(), errors) : at::zeros_like(dictionary_),
            at::tensor({codes.values.abs().sum().item<double>(), static_cast<double>(codes.entries()),
                        residuals.square().sum().item<double>(),
                        (codes.offsets.diff() == budget_.sparsity).sum().item<double>()})};
  }

  [[nodiscard]] std::optional<std::string> judge(double decoded, double step) const {
    const bool settled = averaged_ >= kAveragedUses || step < kLeastStep;
    const bool overdue = seen_ >= kMostSteps * kUsesInBatch;
    if (decoded < kLeastDecoded && (settled || seen_ >= kTrialUses)) {
      return fmt::format(
          "this rule does not apply, since thresholding decodes only {:.0f}% of the samples: it needs incoherent atoms "
          "and coefficients of one size, so use method auto",
          100 * decoded);
    }
    if (settled) return "the steps no longer agree on a direction";
    return overdue ? std::optional<std::string>("the atoms keep drifting, and more steps would not stop that")
                   : std::nullopt;
  }

  HebbianRule rule_;
  CodeBudget budget_;
  int64_t batch_size_;
  at::Tensor dictionary_;
  at::Tensor last_move_;
  double threshold_ = 0;
  double averaged_ = 0;  // Uses of the average atom since the rate began to fall,
  double seen_ = 0;      // and in all.
};

}  // namespace

std::unique_ptr<Learner> hebbian_learner(const at::Tensor& start, HebbianRule rule, const CodeBudget& budget,
                                         std::optional<int64_t> batch_size) {
  return std::make_unique<HebbianLearner>(start, rule, budget, batch_size);
}

}  // namespace ds2p::internal
