// The moves of the search, one at a time.
#include <ds2p/algorithms/search/regrow.h>
#include <ds2p/algorithms/search/repair.h>
#include <ds2p/algorithms/updates/shear.h>
#include <ds2p/core/linalg/rows.h>

#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

class SearchMove : public testing::Test {
 protected:
  [[nodiscard]] BudgetFit fit_of(const at::Tensor& atoms) const { return fit_to_budget(atoms, samples, budget, 1e-4); }
  [[nodiscard]] at::Tensor repaired(const at::Tensor& atoms, Temper temper) const {
    return repair(atoms, samples, fit_of(atoms), budget, temper, Random(0, "repair")).dictionary;
  }
  // Each true atom's best |cosine| with these.
  [[nodiscard]] at::Tensor matches(const at::Tensor& atoms) const {
    return truth.mm(unit_rows(atoms).t()).abs().amax(1);
  }

  test::Instance instance{test::kShallow};
  at::Tensor truth = instance.generator.truth()[0];
  at::Tensor samples = instance.signals / instance.signals.square().sum(1).mean().sqrt();
  CodeBudget budget{2};
};

TEST_F(SearchMove, RepairTradesADuplicateForTheMissingAtom) {
  const at::Tensor atoms = truth.clone();
  atoms[7] = truth[8];
  ASSERT_LT(matches(atoms)[7].item<double>(), 0.7);
  for (const Temper temper : {Temper::kBold, Temper::kCautious})
    EXPECT_GT(matches(repaired(atoms, temper)).min().item<double>(), 0.9);
}

TEST_F(SearchMove, RepairLeavesTheTruthAlone) {
  for (const Temper temper : {Temper::kBold, Temper::kCautious})
    EXPECT_THAT(repaired(truth, temper), test::tensor_eq(truth));
}

TEST_F(SearchMove, RepairTradesTheSumOfTwoAtomsForTheMissingOne) {
  const at::Tensor atoms = truth.clone();
  atoms[7] = truth[8] + truth[9];
  EXPECT_GT(matches(repaired(unit_rows(atoms), Temper::kBold)).min().item<double>(), 0.9);
}

TEST_F(SearchMove, UntanglingTurnsTwoMixedAtomsBackOneAtATime) {
  at::Tensor atoms = truth.clone();
  atoms[7] = truth[7] + truth[8];
  atoms[8] = truth[7] - 0.6 * truth[8];
  for (int round = 0; round < 2; ++round) {
    EXPECT_LT(matches(atoms).min().item<double>(), 0.95);
    atoms = unit_rows(atoms);
    const SparseCodes codes = omp(atoms, samples, {.sparsity = 12, .tolerance = 1e-9});
    atoms = untangle(atoms, codes.filter(codes.values.abs() > 1e-6));
  }
  EXPECT_GT(matches(atoms).min().item<double>(), 1 - 1e-9);
}

TEST_F(SearchMove, RegrowthMakesAnAtomOfTheSamplesThatLackOne) {
  const at::Tensor atoms = truth.clone();
  atoms[7].zero_();
  EXPECT_GT(matches(regrow(atoms, samples, fit_of(atoms), budget, Random(0, "regrow"))).min().item<double>(), 0.9);
}

}  // namespace
}  // namespace ds2p::internal
