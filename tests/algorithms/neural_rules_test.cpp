// The neural rules, and the starts.
#include <numbers>

#include <ds2p/algorithms/coding/cauchy_coder.h>
#include <ds2p/algorithms/neural/hebbian.h>
#include <ds2p/algorithms/starts/dct.h>
#include <ds2p/algorithms/starts/spectral_start.h>
#include <ds2p/algorithms/starts/starts.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/training/recipe/resolve.h>

#include "support/errors.h"
#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::Instance;
using test::TensorNear;

const GeneratorOptions kIncoherent{
    .features = 96, .atoms = {48}, .sparsity = {2}, .samples = 12000, .coefficients = Law::kSign};

// The rule as its paper states it, with a whole dictionary for each atom.
at::Tensor plain_pulls(const at::Tensor& atoms, const at::Tensor& signals, double threshold, HebbianRule rule) {
  const at::Tensor pulls = at::zeros_like(atoms);
  for (int64_t j = 0; j < atoms.size(0); ++j) {
    at::Tensor decoder = atoms;
    if (rule == HebbianRule::kUnbiased) {
      decoder = atoms - at::outer(atoms.mv(atoms[j]), atoms[j]);
      decoder[j] = atoms[j];
    }
    const at::Tensor codes = at::hardshrink(signals.mm(decoder.t()), threshold);
    pulls[j] = (signals - codes.mm(decoder)).t().mv(codes.select(1, j).sign());
  }
  return pulls - atoms * (pulls * atoms).sum(1, true);
}

TEST(Hebbian, AStepFollowsThePlainRule) {
  const Instance instance(kIncoherent);
  const at::Tensor atoms = unit_rows(instance.start[0]);
  const at::Tensor signals = instance.signals.slice(0, 0, 600);
  for (const HebbianRule rule : {HebbianRule::kSimple, HebbianRule::kUnbiased}) {
    const auto learner = hebbian_learner(atoms, rule, {2}, std::nullopt);
    const double threshold = learner->step(signals).measures.at("threshold");
    const at::Tensor moved = learner->model().dictionaries[0];
    const at::Tensor turn = moved / (moved * atoms).sum(1, true) - atoms;
    const at::Tensor expected = plain_pulls(atoms, signals, threshold, rule);
    EXPECT_THAT(turn / turn.norm(), TensorNear(expected / expected.norm(), 1e-9));
  }
}

TEST(Hebbian, FromTheSpectralStartTheUnbiasedRuleGoesBelowTheSimpleOnesBias) {
  const Instance instance(kIncoherent);
  const auto error = [&](Method method, Limits limits) {
    return score_recovery(learn(instance.signals, instance.options(method, limits)).model, instance.generator.truth())
        .layers[0];
  };
  const double first = error(Method::kHebbian, {.steps = 0}).median;
  EXPECT_LT(error(Method::kHebbian, {.steps = 2}).median, first / 2);
  const AtomErrors simple = error(Method::kHebbian, {});
  EXPECT_EQ(simple.found, 1);
  EXPECT_LT(error(Method::kHebbianUnbiased, {}).median, simple.median / 2);
}

TEST(Hebbian, SaysWhenThresholdingCannotDecode) {
  const Instance instance(
      {.features = 24, .atoms = {60}, .sparsity = {3}, .samples = 2000, .coefficients = Law::kGaussian});
  const Summary summary =
      learn(instance.signals, instance.options(Method::kHebbian), instance.generator.truth()).summary;
  EXPECT_THAT(summary.stages.back().reason, testing::HasSubstr("does not apply"));
}

TEST(StepCorrelation, IsOneStraightAtTheTruthInAnyOrderAndSign) {
  const at::Tensor truth = test::unit_atoms(6, 20, 0);
  const at::Tensor target = -truth.flip(0);
  const at::Tensor before = unit_rows(target + 0.2 * test::unit_atoms(6, 20, 1));
  EXPECT_NEAR(step_correlation(before, target, truth), 1, 1e-12);
  EXPECT_NEAR(step_correlation(before, 2 * before - target, truth), -1, 1e-12);
}

TEST(CauchyCoder, EndsWhereTheGradientVanishes) {
  const Instance instance(test::kShallow);
  const at::Tensor atoms = instance.generator.truth()[0];
  const at::Tensor signals = instance.signals.slice(0, 0, 20);
  const double lambda = 0.3;
  const at::Tensor codes =
      cauchy_codes(atoms, signals, lambda, 0.95 / Layer{atoms}.squared_norm(), false, 600).requires_grad_();
  const double width = cauchy_width(lambda);
  ((signals - codes.mm(atoms)).square().sum() / 2 + lambda * width * (codes / width).square().log1p().sum()).backward();
  EXPECT_LT(codes.grad().abs().max().item<double>(), 1e-6);
}

TEST(OlshausenField, WithTheCauchyPenaltyFindsTheAtoms) {
  const Instance instance(test::kShallow);
  LearnOptions options = instance.options(Method::kOlshausenField, {.steps = 40});
  options.olshausen_field.penalty = Penalty::kCauchy;
  EXPECT_LT(instance.error(learn(instance.signals, options, instance.start).model), 0.1);
}

TEST(Starts, TheSpectralOneComesNearEveryAtomByEitherSolver) {
  const Instance instance(kIncoherent, 1);
  for (const Eigensolver solver : {Eigensolver::kPower, Eigensolver::kOja})
    EXPECT_LT(instance.error({{spectral_atoms(instance.signals / std::numbers::sqrt2, 48, 2, solver, 0)}}), 0.5);
}

TEST(Starts, TheDctIsOrthonormalWhenCompleteAndDistinctWhenNot) {
  const at::Tensor complete = overcomplete_dct(60, {4, 5, 3});
  EXPECT_THAT(complete.mm(complete.t()), TensorNear(at::eye(60), 1e-12));
  const at::Tensor wave = ((at::arange(8, at::kDouble) + 0.5) * (std::numbers::pi / 8)).cos();
  EXPECT_THAT(overcomplete_dct(8, {8})[1], TensorNear(wave / 2, 1e-12));
  const at::Tensor over = overcomplete_dct(200, {8, 8});
  EXPECT_EQ(over.size(0), 200);
  EXPECT_LT((over.mm(over.t()) - at::eye(200)).abs().max().item<double>(), 0.999);
}

TEST(Starts, TheSvdLeadsWithTheStrongestDirection) {
  const at::Tensor signals = test::gaussian({2000, 6}, 0) * at::tensor({1.0, 1.0, 9.0, 1.0, 3.0, 1.0});
  const at::Tensor atoms = make_start(Start::kSvd, {{8}, {2}}, signals, 0)[0];
  EXPECT_GT(atoms[0][2].abs().item<double>(), 0.99);
  EXPECT_GT(atoms[1][4].abs().item<double>(), 0.99);
}

TEST(Starts, AnyOneServesTheSearchAndADeepLearner) {
  const Instance instance(test::kShallow);
  for (size_t kind = 0; kind < names(Start{}).size(); ++kind) {
    SCOPED_TRACE(names(Start{})[kind]);
    LearnOptions options = instance.options(Method::kAuto, {.steps = 40});
    options.start = static_cast<Start>(kind);
    EXPECT_LT(instance.error(learn(instance.signals, options).model), 1e-4);
    const Dictionaries deep = make_start(static_cast<Start>(kind), {{60, 40}, {2, 3}}, instance.signals, 0);
    EXPECT_THAT(deep[0].ne(0).sum(1), test::tensor_eq(at::full({60}, 3)));
    EXPECT_THAT(deep[1].norm(2, 1), TensorNear(at::ones({40}), 1e-9));
  }
  EXPECT_THAT([] { return resolve({.atoms = {9}, .start = Start::kDct, .grid = {2, 2}}, 5, {}); },
              test::refuses("grid is [2, 2]"));
}

}  // namespace
}  // namespace ds2p::internal
