// What a run chooses for data that is not sparse.
#include <ds2p/algorithms/search/sparsity_estimate.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/training/run.h>

#include "support/errors.h"
#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::Instance;
using testing::HasSubstr;

// Every direction is used, each less than the last, and some samples far more than others.
at::Tensor natural(int64_t count, int64_t seed) {
  return test::gaussian({count, 48}, seed) * at::pow(0.85, at::arange(48)) *
         (0.5 * test::gaussian({count, 1}, seed + 1)).exp();
}

double explained(const Model& model, const at::Tensor& signals, int64_t length) {
  const at::Tensor atoms = product(model.dictionaries).to(at::kDouble);
  const at::Tensor left = signals - omp(atoms, signals, {length}).to_dense().mm(atoms);
  return 1 - (left.square().sum() / (signals - signals.mean(0)).square().sum()).item<double>();
}

TEST(PayingLength, CountsTheEntriesThatStandClearOfTheNoise) {
  for (const int64_t length : {1, 4, 7}) {
    const Instance instance({.features = 96, .atoms = {128}, .sparsity = {length}, .samples = 500, .snr = 20});
    EXPECT_EQ(paying_length(instance.generator.truth()[0], instance.signals, /*nonnegative=*/false), length);
  }
}

TEST(Sparsity, NaturalDataGetsSeveralAtomsACodeAndIsTold) {
  const ds2p::Run run = train(natural(1500, 0), {.atoms = {40}});
  ASSERT_THAT(run.saved.model.budget, testing::Optional(testing::Gt(3)));
  EXPECT_THAT(run.summary.explained_variance, testing::Optional(testing::Gt(0.9)));
  EXPECT_THAT(
      run.summary.choices,
      testing::ElementsAre(HasSubstr(fmt::format("sparsity {}, which explains", run.saved.model.sparsity()[0]))));
}

TEST(Sparsity, NoisyClustersGetOneAtomEach) {
  const Instance instance({.features = 32, .atoms = {48}, .sparsity = {1}, .samples = 1200, .snr = 15});
  EXPECT_THAT(learn(instance.signals, {.atoms = {48}}).model.sparsity(), testing::ElementsAre(1));
}

TEST(Spectra, GetDistinctAtomsThatFitBetterThanPrincipalAxes) {
  // Brightness, then a tilt, hold nearly all of each spectrum.
  at::Tensor spectra = 0.01 * natural(1200, 0);
  spectra.select(1, 0).copy_(10 + 3 * test::gaussian({1200}, 5));
  spectra.select(1, 1).copy_(0.3 * test::gaussian({1200}, 6));
  const Model model = learn(spectra.slice(0, 200), {.atoms = {24}, .sparsity = {6}, .offset = false}).model;
  const at::Tensor& atoms = model.dictionaries[0];
  EXPECT_LT(atoms.mm(atoms.t()).tril(-1).abs().max().item<double>(), 0.99);
  const at::Tensor unseen = spectra.slice(0, 0, 200);
  EXPECT_LT(1 - explained(model, unseen, 6), 0.6 * (1 - explained({{at::eye(48).slice(0, 0, 6)}}, unseen, 6)));
}

TEST(Explain, GivesTheShortestCodesThatReachTheShare) {
  const at::Tensor signals = natural(1500, 0);
  for (const double share : {0.8, 0.97}) {
    const Model model = learn(signals, {.atoms = {40}, .explain = share}).model;
    const int64_t length = model.sparsity()[0];
    EXPECT_GE(explained(model, signals, length), share);
    EXPECT_LT(explained(model, signals, length - 1), share);
  }
  EXPECT_THAT([&] { return learn(signals, {.atoms = {40}, .sparsity = {3}, .explain = 0.9}); },
              test::refuses("explain", "sparsity"));
}

TEST(Stages, ReturnTheAtomsTheyWereGivenIfTheirOwnFitWorse) {
  const at::Tensor signals = natural(1500, 0);
  const Model good = learn(signals, {.atoms = {40}, .sparsity = {3}}).model;
  const Learnt shaken = learn(
      signals,
      {.method = Method::kAutoencoder, .sparsity = {3}, .limits = {.steps = 5}, .autoencoder = {.learning_rate = 0.3}},
      good.dictionaries);
  EXPECT_THAT(shaken.model.dictionaries[0], test::TensorNear(good.dictionaries[0], 1e-6));
  EXPECT_THAT(shaken.summary.stages.back().reason, HasSubstr("are kept"));
}

class NonnegativeAtoms : public testing::TestWithParam<Method> {};
INSTANTIATE_TEST_SUITE_P(Methods, NonnegativeAtoms,
                         testing::Values(Method::kAuto, Method::kAutoencoder, Method::kAltMinForward,
                                         Method::kAltMinBackward, Method::kKsvd, Method::kMod, Method::kOnline,
                                         Method::kOlshausenField),
                         test::method_name);

// The noise would give free atoms negative entries, where the true ones have zeros.
TEST_P(NonnegativeAtoms, AreKeptSoAndFound) {
  const Instance instance(
      {.features = 64, .atoms = {24}, .sparsity = {2}, .samples = 1500, .nonnegative = Nonnegative::kCodes});
  const at::Tensor truth = unit_rows((instance.generator.truth()[0] - 0.08).relu());
  const at::Tensor signals =
      instance.generator.codes(at::arange(1500)).to_dense().mm(truth) + 0.005 * test::gaussian({1500, 64}, 0);
  LearnOptions options = instance.options(GetParam());
  options.nonnegative_atoms = true;
  const Model model = learn(signals, options, warm_start({truth}, 10, 0)).model;
  EXPECT_GE(model.dictionaries[0].min().item<double>(), 0);
  EXPECT_LT(score_recovery(model, {truth}).layers[0].worst, 0.06);
}

TEST(Nmf, MeetsTheOptimalityConditionsOnDenseAndSparseData) {
  const at::Tensor signals =
      test::gaussian({400, 6}, 0).relu().mm(test::gaussian({6, 30}, 1).relu()) * (test::gaussian({400, 30}, 2) > -1);
  const LearnOptions options{.atoms = {6},
                             .sparsity = {6},
                             .nonnegative = Nonnegative::kCodes,
                             .limits = {.steps = 30, .convergence = false},
                             .dtype = Precision::kFloat64,
                             .nonnegative_atoms = true};
  for (const Source& data : {Source(signals), SparseCodes::from_dense(signals).as_source()}) {
    const at::Tensor atoms = learn(data, options).model.dictionaries[0];
    const at::Tensor codes = omp(atoms, signals, {.sparsity = 6, .nonnegative = true}).to_dense();
    const at::Tensor slope = codes.t().mm(codes.mm(atoms) - signals) / codes.t().mm(signals).max();
    EXPECT_GE(atoms.min().item<double>(), 0);
    EXPECT_LT(at::minimum(atoms, slope).abs().max().item<double>(), 1e-5);
  }
  const auto run = [&] { return learn(signals, options).model.dictionaries[0]; };
  EXPECT_THAT(test::with_threads(3, run), test::tensor_eq(test::with_threads(1, run)));
}

}  // namespace
}  // namespace ds2p::internal
