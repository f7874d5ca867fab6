#include <ds2p/algorithms/search/warm_up.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/alternation/plain_coding.h>
#include <ds2p/algorithms/search/search.h>
#include <ds2p/algorithms/search/sparsity_estimate.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/storage/state.h>
#include <ds2p/data/rows/bounded_sample.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kLongCodes = 8;
// Sparse data can gain as little as a percent in a window for a long time, before all its atoms fall into place.
constexpr int64_t kUsesInWindow = 200;
constexpr int64_t kLeastWindow = 16384;
constexpr double kLeastGain = 4e-3;
constexpr double kUsualWindows = 8;

int64_t window_of(int64_t atoms, const CodeBudget& budget) {
  return std::max(kUsesInWindow * atoms / budget.sparsity, kLeastWindow);
}

// Windows without a gain that end it. Cheap ones get more.
int64_t patience_for(const at::Tensor& atoms, const CodeBudget& budget) {
  constexpr int64_t kWork = 5'000'000'000;
  return std::clamp<int64_t>(kWork / window_of(atoms.size(0), budget) / atoms.numel(), 2, 8);
}

std::unique_ptr<CodingStep> cold_coding(const at::Tensor& atoms, const Source& data, const CodeBudget& budget) {
  // In natural data the first few entries of a code hold most of it. They alone teach more, at half the cost.
  constexpr double kMost = 2.0 / 3;
  if (budget.sparsity >= kLongCodes) {
    const CodeBudget quarter{budget.sparsity / 4, budget.nonnegative};
    const SparsityTrial whole = try_sparsity(atoms, data, budget);
    const double left = try_sparsity(atoms, data, quarter).residual;
    if (!whole.sparse && 1 - left * left > kMost * (1 - whole.residual * whole.residual)) return omp_coding(quarter);
  }
  // OMP gets there sooner. But with few features for each entry of a code, it fits wrong atoms too well to leave them.
  constexpr int64_t kFeaturesForOmp = 16;
  return atoms.size(1) >= kFeaturesForOmp * budget.sparsity ? omp_coding(budget) : lasso_coding(budget, std::nullopt);
}

class WarmUp final : public LayerLearner {
 public:
  WarmUp(const Layer& start, std::unique_ptr<CodingStep> coding, const CodeBudget& budget)
      : budget_(budget),
        alternation_(start.atoms, std::move(coding), online_update(), streaming_options(start, budget)),
        plateau_(kLeastGain, patience_for(start.atoms, budget)) {}

  Source begin_stage(const Source& data) override { return alternation_.begin_stage(data); }
  [[nodiscard]] std::optional<int64_t> batch_size() const override { return alternation_.batch_size(); }
  [[nodiscard]] const at::Tensor& dictionary() const override { return alternation_.dictionary(); }
  [[nodiscard]] EncoderOptions encoder() const override { return {.omp = greedy_options(dictionary(), budget_)}; }

  Step step(const Source& batch) override {
    const int64_t window = ceil_div(window_of(dictionary().size(0), budget_), batch.size());
    // When the data first looks sparse, only half of the atoms may be in place, so one more window follows.
    const bool sparse = steps_ % window == 0 && try_sparsity(dictionary(), batch, budget_).sparse;
    const bool settled = sparse && (steps_ == 0 || std::exchange(was_sparse_, true));
    Step report = alternation_.step(batch);
    report.converged.reset();
    report.progress = 1 - std::exp(-static_cast<double>(steps_) / (kUsualWindows * window));
    if (settled) report.converged = "the warm-up found the data to be sparse";
    // In the first window, the lasso's λ is still finding its level.
    if (++steps_ > window) squares_ += std::pow(report.measures.at("residual"), 2);
    if (steps_ > window && steps_ % window == 0 && plateau_.observe(std::exchange(squares_, 0)))
      report.converged =
          fmt::format("the warm-up slowed down, at a residual of {:.2g} of the signal", report.measures.at("residual"));
    return report;
  }

  void exchange(State& state) override {
    state("alternation", alternation_);
    state("plateau", plateau_);
    state("steps", steps_);
    state("squares", squares_);
    state("was_sparse", was_sparse_);
  }

 private:
  CodeBudget budget_;
  Alternation alternation_;
  Plateau plateau_;
  int64_t steps_ = 0;
  double squares_ = 0;
  bool was_sparse_ = false;
};

}  // namespace

// A step also costs two products of the atoms with themselves, which a batch of as many samples outweighs.
AlternationOptions streaming_options(const Layer& layer, const CodeBudget& budget) {
  const int64_t atoms = layer.atoms.size(0);
  constexpr int64_t kLeastBatch = 1024;
  constexpr int64_t kUsesInBatch = 20;
  constexpr int64_t kUsesToJudge = 1000;
  AlternationOptions options{.batch_size = std::max({kUsesInBatch * atoms / budget.sparsity, atoms, kLeastBatch}),
                             .nonnegative_atoms = layer.nonnegative,
                             .least_gain = 0.01};
  options.window = std::min(options.window, ceil_div(kUsesToJudge, budget.sparsity));
  return options;
}

bool needs_warm_up(const Source& data, int64_t atoms, int64_t sparsity, bool warm) {
  const int64_t rows = bounded_rows(data.features(), atoms, sparsity > 0 ? sparsity : kFirstSparsity);
  return data.size() > rows && ((sparsity >= kLongCodes && !warm) || rows * atoms * data.features() > kLargeSearch);
}

std::unique_ptr<LayerLearner> warm_up(const Layer& start, const Source& data, const CodeBudget& given, bool warm) {
  const at::Tensor atoms = start.projected();
  CodeBudget budget = given;
  if (budget.sparsity == 0) {
    const at::Tensor few = data.sample(Source::kBlockRows, Random(0, "sparsity")).gathered();
    budget.sparsity =
        std::max(greedy_options(atoms, {kFirstSparsity}).sparsity, paying_length(atoms, few, budget.nonnegative));
  }
  return std::make_unique<WarmUp>(start, warm ? omp_coding(budget) : cold_coding(atoms, data, budget), budget);
}

}  // namespace ds2p::internal
