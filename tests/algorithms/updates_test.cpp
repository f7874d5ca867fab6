#include <ds2p/algorithms/updates/updates.h>

#include <ds2p/algorithms/alternation/altmin_coding.h>
#include <ds2p/algorithms/updates/factored_update.h>
#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/algorithms/updates/shear.h>
#include <ds2p/core/linalg/rows.h>

#include "support/simd_targets.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;
using test::tensor_eq;
using test::TensorNear;
using test::unit_atoms;

class Updates : public testing::Test {
 protected:
  at::Tensor atoms = unit_atoms(13, 9, 0);
  at::Tensor signals = gaussian({300, 9}, 1);
  Coding coding = code_all(atoms, signals, OmpOptions{.sparsity = 3});
  at::Tensor codes = coding.codes.to_dense();
};

TEST_F(Updates, LeastSquaresIsThePseudoInverseAndLeavesUnusedAtoms) {
  codes.select(1, 4).zero_();
  const at::Tensor expected = at::linalg_pinv(codes).mm(signals);
  expected[4] = atoms[4];
  EXPECT_THAT(least_squares_update()->update({atoms}, signals, {SparseCodes::from_dense(codes), coding.residuals}),
              TensorNear(expected, 1e-10));
}

TEST_F(Updates, LeastSquaresOverManyAtomsMeetsTheNormalEquations) {
  atoms = unit_atoms(600, 70, 2);
  signals = gaussian({1500, 70}, 3);
  coding = code_all(atoms, signals, OmpOptions{.sparsity = 6});
  codes = coding.codes.to_dense();
  const auto solve = [&] {
    const SerialScope serial;
    return least_squares_update()->update({atoms}, signals, coding);
  };
  const at::Tensor solved = test::with_threads(1, solve);
  EXPECT_THAT(codes.t().mm(codes.mm(solved)), TensorNear(codes.t().mm(signals), 1e-10));
  EXPECT_THAT(test::with_threads(3, solve), tensor_eq(solved));
}

TEST_F(Updates, KsvdMatchesItsDefinitionAtAnyThreadCount) {
  signals = gaussian({20000, 9}, 1);  // Enough for threads to share each atom's users.
  coding = code_all(atoms, signals, OmpOptions{.sparsity = 3});
  codes = coding.codes.to_dense();
  const at::Tensor expected = atoms.clone();
  for (int64_t j = 0; j < atoms.size(0); ++j) {
    const at::Tensor own = codes.select(1, j);
    const at::Tensor rest = (signals - codes.mm(expected) + at::outer(own, expected[j])) * own.ne(0).unsqueeze(1);
    expected[j] = unit_rows(own.unsqueeze(0).mm(rest))[0];
    own.copy_(rest.mv(expected[j]));
  }
  const auto sweep = [&] { return ksvd_update(false)->update({atoms}, signals, coding); };
  test::for_each_simd_target([&] { EXPECT_THAT(sweep(), TensorNear(expected, 1e-12)); });
  EXPECT_THAT(test::with_threads(3, sweep), tensor_eq(test::with_threads(1, sweep)));
}

TEST_F(Updates, OnlineDescentEndsWhereTheGradientIsAlongEachAtom) {
  test::for_each_simd_target([&] {
    const auto online = online_update();
    at::Tensor current = atoms;
    for (int pass = 0; pass < 50; ++pass) current = online->update({current}, signals, coding);
    const at::Tensor gradient = codes.t().mm(codes.mm(current) - signals);
    EXPECT_THAT(gradient, TensorNear((gradient * current).sum(1, true) * current, 1e-8));
  });
}

TEST_F(Updates, OnlineDescentOverManyAtomsTakesThemOneAtATime) {
  atoms = unit_atoms(300, 9, 2);
  coding = code_all(atoms, signals, OmpOptions{.sparsity = 3});
  codes = coding.codes.to_dense();
  const double inertia = coding.codes.values.square().mean().item<double>() + 13 * std::pow(coding.rms_residual(), 2);
  const at::Tensor expected = atoms.clone();
  for (int64_t j = 0; j < atoms.size(0); ++j) {
    const at::Tensor own = codes.select(1, j);
    const at::Tensor moved = atoms[j] + own.matmul(signals - codes.mm(expected)) / (own.square().sum() + inertia);
    expected[j] = moved / moved.norm();
  }
  EXPECT_THAT(online_update()->update({atoms}, signals, coding), TensorNear(expected, 1e-12));
}

TEST_F(Updates, UnshearUndoesAnErrorThatAnotherAtomHides) {
  const at::Tensor sheared = atoms.clone();
  sheared[2] -= 0.05 * atoms[7];
  codes = keep_largest(gaussian({300, 13}, 2), 2);
  codes.select(1, 7) += 0.05 * codes.select(1, 2);
  EXPECT_THAT(unshear(sheared, SparseCodes::from_dense(codes)), TensorNear(atoms, 1e-12));
}

TEST_F(Updates, OnlyALoneBadSampleCountsAsAnOutlier) {
  // The users of atom 0 are all far off, and so is one user of atom 1.
  const SparseCodes single = SparseCodes::from_dense(at::eye(20, at::kDouble).repeat({10, 1}));
  const at::Tensor residuals = at::full({200}, 1e-3, at::kDouble);
  residuals.slice(0, 0, 200, 20).fill_(1);
  const at::Tensor expected = residuals.clone();
  residuals[1] = 1;
  expected[1] = 5e-3;
  EXPECT_THAT(clipped_residuals({single, residuals}), tensor_eq(expected));
}

TEST_F(Updates, ASpareAtomThatFitsOneWildSampleDoesNotMoveTheOuterLayer) {
  const Dictionaries layers{Layer{gaussian({60, 13}, 2), 2, false}.projected(), atoms};
  const at::Tensor dictionary = unit_rows(product(layers));
  // Four samples of each atom, but one of the last.
  codes = at::eye(60, at::kDouble).repeat_interleave(4, 0).slice(0, 0, -3);
  signals = codes.mm(dictionary);
  signals[-1] = gaussian({9}, 3);
  const auto update = factored_update({.atoms = {60, 13}, .sparsity = {1, 2}}, layers, least_squares_update());
  const at::Tensor moved = update->update({dictionary}, signals, {SparseCodes::from_dense(codes), {}});
  EXPECT_THAT(update->layers(moved).back(), TensorNear(atoms, 1e-8));
}

TEST_F(Updates, AlgorithmOneThresholdsAtNineTimesSparsityTimesEpsilon) {
  const auto step = altmin_coding({.sparsity = 2}, {.epsilons = {0.03, 0.01}});
  for (const double epsilon : {0.03, 0.01}) {
    EXPECT_EQ(step->exhausted(), false);
    const at::Tensor expected = at::hardshrink(lasso(atoms, signals, {.tolerance = epsilon}).to_dense(), 18 * epsilon);
    EXPECT_THAT(step->code(atoms, signals).codes.to_dense(), TensorNear(expected, 1e-12));
  }
  EXPECT_EQ(step->exhausted(), true);
}

}  // namespace
}  // namespace ds2p::internal
