#include <ds2p/analysis/theory/theory.h>

#include <cmath>

#include <ATen/ATen.h>
#include <gmock/gmock.h>

#include <ds2p/core/random.h>
#include <ds2p/data/generator.h>

namespace ds2p::internal {
namespace {

// From the singular values of every support.
double exhaustive_rip(const at::Tensor& atoms, int64_t order) {
  const at::Tensor supports = at::combinations(at::arange(atoms.size(0)), order);
  const auto defect = (at::linalg_svdvals(atoms.index({supports})).square() - 1).abs().max().item<double>();
  return order > atoms.size(1) ? std::max(defect, 1.0) : defect;
}

TEST(RipBounds, BracketTheExhaustiveConstant) {
  int64_t tight = 0;
  int64_t cases = 0;
  for (int64_t seed = 0; seed < 20; ++seed) {
    const Dictionaries truth =
        Generator({.features = 3 + 2 * seed, .atoms = {12, 9}, .sparsity = {1, 3}}, seed).truth();
    // Sparse atoms, dense ones, and atoms of uneven norms.
    for (const at::Tensor& atoms : {truth[0], truth[1], product(truth)}) {
      for (int64_t order = 1; order <= 4; ++order, ++cases) {
        const double exact = exhaustive_rip(atoms, order);
        const Interval bounds = rip_bounds(atoms, order);
        EXPECT_LE(bounds.low, exact + 1e-9) << seed << ' ' << order;
        EXPECT_GE(bounds.high, exact - 1e-9) << seed << ' ' << order;
        tight += bounds.low > 0.95 * exact - 1e-9 ? 1 : 0;
      }
    }
    EXPECT_NEAR(rip_bounds(truth[1], 2).high, exhaustive_rip(truth[1], 2), 1e-9);
  }
  EXPECT_GT(tight, cases * 9 / 10);
}

TEST(Coherence, IsKnownForSpikesAndAHadamardBasis) {
  const at::Tensor two = at::tensor({1.0, 1.0, 1.0, -1.0}).view({2, 2});
  const at::Tensor hadamard = at::kron(at::kron(two, two), at::kron(two, two));
  const at::Tensor atoms = at::cat({at::eye(16, at::kDouble), hadamard / 4});
  EXPECT_DOUBLE_EQ(coherence(3 * atoms), 0.25);
  EXPECT_NEAR(singular_range(atoms).low, std::numbers::sqrt2, 1e-12);
  EXPECT_EQ(guaranteed_sparsity(0.25, 32), 2);
  EXPECT_EQ(guaranteed_sparsity(1.0 / 3, 32), 1);
  EXPECT_EQ(guaranteed_sparsity(1, 32), 0);
  EXPECT_EQ(guaranteed_sparsity(0, 32), 32);
}

TEST(RareAtomChance, MatchesASimulation) {
  constexpr int64_t kAtoms = 40;
  constexpr int64_t kDraws = 1500;
  for (const int64_t users : {80, 110}) {
    double rare = 0;
    Random random(users, "simulation");
    for (int64_t draw = 0; draw < kDraws; ++draw) {
      std::vector<int64_t> uses(kAtoms);
      for (int64_t user = 0; user < users; ++user) {
        for (const int64_t atom : random.choose(3, kAtoms)) ++uses[atom];
      }
      rare += std::ranges::min(uses) < 3 ? 1 : 0;
    }
    EXPECT_NEAR(rare_atom_chance(kAtoms, 3, users, 3), rare / kDraws, 0.05);
  }
  EXPECT_EQ(rare_atom_chance(5, 5, 3, 3), 0);
  EXPECT_EQ(rare_atom_chance(5, 5, 2, 3), 1);
}

TEST(SampleLaws, AgreeForOneLayerAndGrowWithHiddenSparsity) {
  EXPECT_NEAR(forward_law(800, 3), 640000 * std::log(64000), 1e-3);
  EXPECT_DOUBLE_EQ(backward_law({{800}, {3}}), forward_law(800, 3));
  EXPECT_DOUBLE_EQ(backward_law({{800, 400}, {3, 4}}), 2 * forward_law(800, 3));
}

}  // namespace
}  // namespace ds2p::internal
