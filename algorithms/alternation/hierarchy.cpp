#include <ds2p/algorithms/alternation/hierarchy.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/algorithms/coding/sparsity_trial.h>
#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/algorithms/updates/shear.h>
#include <ds2p/algorithms/updates/updates.h>
#include <ds2p/core/linalg/blocked_product.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/storage/state.h>

namespace ds2p::internal {
namespace {

// Signed, since a parent's entry makes up for too much of it as often as for too little.
OmpOptions fine_coder(const at::Tensor& dictionary, const CodeBudget& budget) {
  constexpr double kFine = 0.1;
  OmpOptions options = greedy_options(dictionary, {budget.longest_path()});
  options.min_gain = kFine * clear_entry(budget);
  return options;
}

// Atoms that overlap more than this have a part in common. It is well above chance.
double shared_part(const at::Tensor& atoms) {
  constexpr double kLeast = 0.3;
  constexpr double kDeviations = 5;
  return std::max(kLeast, kDeviations / std::sqrt(atoms.size(1)));
}

// From the most used atom down, each loses its part in the span of its parents. A child that keeps one ratio to its
// parent never needs that parent's entry, so any atom that is a parent counts for all that overlap it.
at::Tensor without_parents(const at::Tensor& atoms, const SparseCodes& codes) {
  std::vector<std::vector<int64_t>> parents = parents_of(codes);
  const auto all = parents | std::views::join | std::ranges::to<std::set>() | std::ranges::to<std::vector>();
  if (all.empty()) return atoms;
  const at::Tensor known = at::tensor(all);
  const at::Tensor uses = codes.indices.bincount({}, codes.atoms);
  const at::Tensor overlaps = blocked_product(atoms, atoms.index_select(0, known).t()).abs_();
  const at::Tensor pairs =
      ((overlaps > shared_part(atoms)) & (uses.index_select(0, known) > uses.unsqueeze(1))).nonzero();
  const auto pair = pairs.accessor<int64_t, 2>();
  for (int64_t i = 0; i < pair.size(0); ++i) {
    std::vector<int64_t>& own = parents[pair[i][0]];
    if (!std::ranges::contains(own, all[pair[i][1]])) own.push_back(all[pair[i][1]]);
  }

  const at::Tensor freed = atoms.clone();
  const at::Tensor order = uses.argsort(/*stable=*/true, 0, /*descending=*/true);
  for (const int64_t atom : std::span(order.const_data_ptr<int64_t>(), order.numel())) {
    if (parents[atom].empty()) continue;
    const at::Tensor spanning = freed.index_select(0, at::tensor(parents[atom]));
    freed[atom].sub_(freed[atom].matmul(at::linalg_pinv(spanning, kMinorResidual)).matmul(spanning));
  }
  // An atom that its parents span has nothing of its own to keep.
  return at::where(freed.norm(2, 1, /*keepdim=*/true) > kMinorResidual, freed, atoms);
}

class HierarchyLearner final : public LayerLearner {
 public:
  HierarchyLearner(at::Tensor dictionary, const CodeBudget& budget)
      : budget_(budget), dictionary_(std::move(dictionary)) {}

  Source begin_stage(const Source& data) override {
    const int64_t rows = std::max(kUsesInBatch * dictionary_.size(0) / budget_.sparsity, kLeastBatch);
    if (data.size() > rows) batch_size_ = rows;
    return data;
  }
  [[nodiscard]] std::optional<int64_t> batch_size() const override { return batch_size_; }

  Step step(const Source& batch) override {
    const Coding coding = code_all(dictionary_, batch, fine_coder(dictionary_, budget_));
    const SparseCodes& codes = coding.codes;
    at::Tensor atoms = weighted_least_squares({dictionary_}, batch, coding, soft_factors(coding, kExplainedResidual));
    if (!std::isfinite(atoms.sum().item<double>())) throw Divergence("the dictionary update gave NaN or an infinity");
    // Each atom faces the way that it is mostly used.
    const at::Tensor sums = atoms.new_zeros({codes.atoms}).index_add_(0, codes.indices, codes.values);
    atoms = unit_rows(untangle(atoms, codes));
    atoms = at::where(sums.unsqueeze(1) < 0, -atoms, atoms);
    freed_ = unit_rows(without_parents(atoms, codes));
    dictionary_ = steps_ < kUntanglingSteps ? atoms : freed_;
    Step report{coding.measures(), std::nullopt, static_cast<double>(++steps_) / kSteps};
    if (steps_ >= kSteps) report.converged = "many atoms had absorbed a parent, which was taken out of them";
    return report;
  }

  [[nodiscard]] const at::Tensor& dictionary() const override { return freed_; }
  [[nodiscard]] EncoderOptions encoder() const override {
    OmpOptions options = greedy_options(dictionary_, {budget_.longest_path(), budget_.nonnegative});
    options.min_gain = clear_entry(budget_);
    return {.omp = options};
  }

  void exchange(State& state) override {
    state("dictionary", dictionary_);
    if (state.restoring()) freed_ = dictionary_;
    state("freed", freed_);
    state("steps", steps_);
  }

 private:
  static constexpr int64_t kUsesInBatch = 120;
  static constexpr int64_t kLeastBatch = 8192;
  // A parent may be spread over several atoms at first, and each step gathers it by one.
  static constexpr int64_t kUntanglingSteps = 2;
  static constexpr int64_t kSteps = 8;

  CodeBudget budget_;
  at::Tensor dictionary_;
  at::Tensor freed_ = dictionary_;  // Without the parents, whenever the run ends.
  std::optional<int64_t> batch_size_;
  int64_t steps_ = 0;
};

}  // namespace

bool shows_absorption(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget) {
  constexpr double kLeastShare = 0.05;
  constexpr int64_t kUses = 40;
  // Natural data also has atoms that fire together.
  if (const SparsityTrial trial = try_sparsity(dictionary, samples, budget); !trial.is_sparse() || !trial.is_close())
    return false;

  const Source some = samples.sample(kUses * dictionary.size(0) / budget.sparsity, Random(1, "absorption"));
  const auto parents = parents_of(code_all(dictionary, some, fine_coder(dictionary, budget)).codes);
  const auto absorbed = std::ranges::count_if(std::views::iota(int64_t{0}, dictionary.size(0)), [&](int64_t atom) {
    return std::ranges::any_of(parents[atom], [&](int64_t parent) {
      return std::abs(dictionary[atom].dot(dictionary[parent]).item<double>()) > shared_part(dictionary);
    });
  });
  return static_cast<double>(absorbed) > kLeastShare * static_cast<double>(dictionary.size(0));
}

std::unique_ptr<LayerLearner> hierarchy_learner(const at::Tensor& dictionary, const CodeBudget& budget) {
  return std::make_unique<HierarchyLearner>(dictionary, budget);
}

}  // namespace ds2p::internal
