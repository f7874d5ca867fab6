#include <ds2p/algorithms/warm_up.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/bounded_sample.h>
#include <ds2p/algorithms/plain_coding.h>
#include <ds2p/algorithms/sparsity_estimate.h>
#include <ds2p/core/parallel.h>
#include <ds2p/core/state.h>

namespace ds2p {
namespace {

// Sparse data can gain as little as a percent in a window for a long time, before all its atoms fall into place.
constexpr int64_t kUsesInWindow = 200;
constexpr double kLeastGain = 4e-3;
constexpr int64_t kPatience = 2;

class WarmUp final : public LayerLearner {
 public:
  WarmUp(const at::Tensor& start, const CodeBudget& budget)
      : budget_(budget),
        alternation_(start, omp_coding(budget), online_update(), streaming_options(start.size(0), budget)) {}

  Source begin_stage(const Source& data) override { return alternation_.begin_stage(data); }
  [[nodiscard]] std::optional<int64_t> batch_size() const override { return alternation_.batch_size(); }
  [[nodiscard]] const at::Tensor& dictionary() const override { return alternation_.dictionary(); }
  [[nodiscard]] EncoderOptions encoder() const override { return alternation_.encoder(); }

  Step step(const Source& batch) override {
    const int64_t window = ceil_div(kUsesInWindow * dictionary().size(0), budget_.sparsity * batch.size());
    // When the data first looks sparse, only half of the atoms may be in place, so one more window follows.
    const bool sparse = steps_ % window == 0 && try_sparsity(dictionary(), batch, budget_).sparse;
    const bool settled = sparse && (steps_ == 0 || std::exchange(was_sparse_, true));
    Step report = alternation_.step(batch);
    report.converged.reset();
    if (settled) report.converged = "the warm-up found the data to be sparse";
    squares_ += std::pow(report.measures.at("residual"), 2);
    if (++steps_ % window == 0 && plateau_.observe(std::exchange(squares_, 0)))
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
  Plateau plateau_{kLeastGain, kPatience};
  int64_t steps_ = 0;
  double squares_ = 0;
  bool was_sparse_ = false;
};

}  // namespace

// A step also costs two products of the atoms with themselves, which a batch of as many samples outweighs.
AlternationOptions streaming_options(int64_t atoms, const CodeBudget& budget) {
  constexpr int64_t kLeastBatch = 1024;
  constexpr int64_t kUsesInBatch = 20;
  constexpr int64_t kUsesToJudge = 1000;
  AlternationOptions options{.batch_size = std::max({kUsesInBatch * atoms / budget.sparsity, atoms, kLeastBatch}),
                             .least_gain = 0.01};
  options.window = std::min(options.window, ceil_div(kUsesToJudge, budget.sparsity));
  return options;
}

bool needs_warm_up(const Source& data, int64_t atoms, int64_t sparsity) {
  constexpr double kLargeWork = 2e9;  // Multiply-adds in one pass over the search's sample.
  const int64_t rows = bounded_rows(data.features(), atoms, sparsity);
  return data.size() > rows && static_cast<double>(rows * atoms * data.features()) > kLargeWork;
}

std::unique_ptr<LayerLearner> warm_up(const at::Tensor& start, const CodeBudget& budget) {
  return std::make_unique<WarmUp>(start, budget);
}

}  // namespace ds2p
