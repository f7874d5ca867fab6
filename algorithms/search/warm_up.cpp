#include <ds2p/algorithms/search/warm_up.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/alternation/plain_coding.h>
#include <ds2p/algorithms/coding/sparsity_trial.h>
#include <ds2p/algorithms/search/levelled_rows.h>
#include <ds2p/algorithms/search/sparsity_estimate.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/storage/state.h>
#include <ds2p/data/rows/bounded_sample.h>

namespace ds2p::internal {
namespace {

// Gains are judged over windows of this many batches.
constexpr int64_t kWindow = 12;
// Sparse data can gain as little as a percent in a window for a long time, before all its atoms fall into place.
constexpr double kLeastGain = 4e-3;
constexpr int64_t kPatience = 2;
constexpr int64_t kLongCodes = 8;

// In natural data the first few entries of a code hold most of it. They alone teach more, at half the cost.
bool favours_short_codes(const at::Tensor& atoms, const Source& data, const CodeBudget& budget) {
  constexpr double kMost = 2.0 / 3;
  if (budget.sparsity < kLongCodes) return false;
  const SparsityTrial whole = try_sparsity(atoms, data, budget);
  const double left = try_sparsity(atoms, data, {budget.sparsity / 4, budget.nonnegative}).residual;
  return !whole.is_sparse() && 1 - left * left > kMost * (1 - whole.residual * whole.residual);
}

class WarmUp final : public LayerLearner {
 public:
  // Atoms that start far from right are not held back.
  WarmUp(const Layer& start, const Source& data, const CodeBudget& budget, bool lengthens, bool warm)
      : budget_(budget),
        warm_(warm),
        short_codes_(!warm && favours_short_codes(start.projected(), data, budget)),
        lengthens_(lengthens && !short_codes_),
        alternation_(start.atoms, coding(data.features()), online_update({.bold = !warm}),
                     streaming_options(start, data.size(), budget)) {}

  Source begin_stage(const Source& data) override { return alternation_.begin_stage(data); }
  [[nodiscard]] std::optional<int64_t> batch_size() const override { return alternation_.batch_size(); }
  [[nodiscard]] const at::Tensor& dictionary() const override { return alternation_.dictionary(); }
  [[nodiscard]] EncoderOptions encoder() const override { return {.omp = greedy_options(dictionary(), budget_)}; }

  Step step(const Source& batch) override {
    const bool settled = steps_ % kWindow == 0 && has_settled(batch);
    Step report = alternation_.step(warm_ ? batch : levelled(batch));
    report.converged.reset();
    report.progress = plateau_.progress(static_cast<double>(steps_ + 1) / kWindow);
    if (settled) report.converged = "the warm-up found the data to be sparse";
    // In the first window, the lasso's λ is still finding its level.
    if (++steps_ > kWindow) squares_ += std::pow(report.measures.at("residual"), 2);
    if (steps_ > kWindow && steps_ % kWindow == 0 && plateau_.observe(std::exchange(squares_, 0)))
      report.converged =
          fmt::format("the warm-up slowed down, at a residual of {:.2g} of the signal", report.measures.at("residual"));
    return report;
  }

  void exchange(State& state) override {
    state("sparsity", budget_.sparsity);
    if (state.restoring()) alternation_.set_coding(coding(dictionary().size(1)));
    state("alternation", alternation_);
    state("plateau", plateau_);
    state("steps", steps_);
    state("squares", squares_);
    state("was_sparse", was_sparse_);
  }

 private:
  [[nodiscard]] std::unique_ptr<CodingStep> coding(int64_t features) const {
    if (short_codes_) return omp_coding({budget_.sparsity / 4, budget_.nonnegative});
    // OMP gets there sooner. But with few features for each entry of a code, it fits wrong atoms too well to leave
    // them.
    constexpr int64_t kFeaturesForOmp = 16;
    return warm_ || features >= kFeaturesForOmp * budget_.sparsity ? omp_coding(budget_)
                                                                   : lasso_coding(budget_, std::nullopt);
  }

  // When the data first looks sparse, only half of the atoms may be in place, so one more window follows.
  bool has_settled(const Source& batch) {
    const SparsityTrial trial = try_sparsity(dictionary(), batch, budget_);
    if (trial.is_sparse()) return steps_ == 0 || std::exchange(was_sparse_, true);
    // The better the atoms, the more of them pay.
    if (lengthens_ && trial.next > 1 && steps_ > 0) {
      budget_.sparsity = greedy_options(dictionary(), {budget_.sparsity + ceil_div(budget_.sparsity, 2)}).sparsity;
      alternation_.set_coding(coding(batch.features()));
    }
    return false;
  }

  CodeBudget budget_;
  bool warm_;
  bool short_codes_;
  bool lengthens_;
  Alternation alternation_;
  Plateau plateau_{kLeastGain, kPatience};
  int64_t steps_ = 0;
  double squares_ = 0;
  bool was_sparse_ = false;
};

}  // namespace

// A step also costs two products of the atoms with themselves, which a batch of as many samples outweighs.
// Over half of the samples would make all batches alike.
AlternationOptions streaming_options(const Layer& layer, int64_t samples, const CodeBudget& budget) {
  const int64_t atoms = layer.atoms.size(0);
  constexpr int64_t kLeastBatch = 1024;
  constexpr int64_t kUsesInBatch = 20;
  const int64_t batch =
      std::min(std::max({kUsesInBatch * atoms / budget.sparsity, atoms, kLeastBatch}), ceil_div(samples, 2));
  return {.batch_size = batch,
          .nonnegative_atoms = layer.nonnegative,
          .least_gain = 0.01,
          .window = ceil_div(kWindow * batch, atoms)};
}

bool needs_warm_up(const Source& data, int64_t atoms, int64_t sparsity, bool warm) {
  const int64_t rows = bounded_rows(data.features(), atoms, sparsity > 0 ? sparsity : kFirstSparsity);
  constexpr int64_t kLargeSearch = 2'000'000'000;  // Multiply-adds in a pass.
  const bool needs_more = sparsity >= kLongCodes || (sparsity > 0 && data.size() > 2 * rows);
  return data.size() > rows && ((needs_more && !warm) || rows * atoms * data.features() > kLargeSearch);
}

std::unique_ptr<LayerLearner> warm_up(const Layer& start, const Source& data, const CodeBudget& given, bool warm) {
  const at::Tensor atoms = start.projected();
  CodeBudget budget = given;
  if (budget.sparsity == 0) {
    const at::Tensor few = data.sample(Source::kBlockRows, Random(0, "sparsity")).gathered();
    budget.sparsity =
        std::max(greedy_options(atoms, {kFirstSparsity}).sparsity, paying_length(atoms, few, budget.nonnegative));
  }
  return std::make_unique<WarmUp>(start, data, budget, /*lengthens=*/given.sparsity == 0, warm);
}

}  // namespace ds2p::internal
