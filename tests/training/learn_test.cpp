#include <ds2p/training/learn.h>

#include <algorithm>
#include <string>

#include <ds2p/core/recovery.h>
#include <ds2p/data/generator.h>
#include <ds2p/training/encoder.h>
#include <ds2p/training/recipe/resolve.h>

#include "support/errors.h"
#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::Instance;
using test::kShallow;
using test::kThreeLayers;
using test::kTwoLayers;
using test::method_name;
using test::refuses;
using test::tensor_eq;
using test::TensorNear;
using testing::HasSubstr;

class DeepLearner : public testing::TestWithParam<Method> {};
INSTANTIATE_TEST_SUITE_P(Methods, DeepLearner,
                         testing::Values(Method::kAuto, Method::kAutoencoder, Method::kAltMinForward,
                                         Method::kAltMinBackward),
                         method_name);

TEST_P(DeepLearner, RecoversEveryLayerAndEncodesFreshData) {
  for (const GeneratorOptions& shape : {kShallow, kTwoLayers}) {
    SCOPED_TRACE(shape.atoms.size());
    const Instance instance(shape, 1);
    const Learnt learnt = learn(instance.signals, instance.options(GetParam()), instance.start);
    EXPECT_EQ(learnt.summary.stop(), Stop::kConverged);
    EXPECT_LT(instance.error(learnt.model), 1e-5);
    const Encoder encoder(learnt.model);
    const at::Tensor fresh = instance.generator.source(5000, 5100).all();
    EXPECT_LT((encoder.decode(encoder.encode(fresh)) - fresh).norm(2, 1).median().item<double>(), 1e-3);
  }
}

TEST_P(DeepLearner, FindsEveryAtomOfThreeLayers) {
  const Instance instance(kThreeLayers);
  const Model model = learn(instance.signals, instance.options(GetParam(), {.steps = 100}), instance.start).model;
  for (const AtomErrors& layer : score_recovery(model, instance.generator.truth()).layers) {
    EXPECT_EQ(layer.found, 1) << layer.span.label();
    EXPECT_LT(layer.median, 0.03) << layer.span.label();
  }
}

TEST_P(DeepLearner, StopsAtTheNoiseWithinTheBudget) {
  GeneratorOptions noisy = kTwoLayers;
  noisy.snr = 25;
  const Instance instance(noisy);
  const Learnt learnt = learn(instance.signals, instance.options(GetParam()), instance.start);
  EXPECT_EQ(learnt.summary.stop(), Stop::kConverged);
  EXPECT_LT(instance.error(learnt.model), 0.05);
  EXPECT_LT(Encoder(learnt.model).encode(instance.signals).mean_nonzeros(), 1.25 * 2);
}

TEST_P(DeepLearner, FromTheDataAloneGivesUnitAtomsAndSparseInnerLayers) {
  const at::Tensor noise = test::gaussian({600, 12}, 0);
  const LearnOptions options{
      .method = GetParam(), .atoms = {40, 25, 15}, .sparsity = {3, 2, 4}, .limits = {.steps = 5}};
  const Dictionaries layers = learn(noise, options).model.dictionaries;
  ASSERT_EQ(atom_counts(layers), options.atoms);
  for (const at::Tensor& layer : layers) EXPECT_THAT(layer.norm(2, 1), TensorNear(at::ones({layer.size(0)}), 1e-6));
  for (const int l : {0, 1}) EXPECT_LE(layers[l].ne(0).sum(1).max().item<int64_t>(), options.sparsity[l + 1]);
}

TEST_P(DeepLearner, KeepsInnerAtomsNonnegativeWhenAsked) {
  GeneratorOptions shape = kTwoLayers;
  shape.nonnegative = Nonnegative::kAll;
  const Instance instance(shape);
  EXPECT_GE(
      learn(instance.signals, instance.options(GetParam(), {.steps = 5})).model.dictionaries[0].min().item<double>(),
      0);
}

TEST(Pipelines, ReachFloat64Accuracy) {
  const Instance instance(kTwoLayers);
  for (const Method method : {Method::kAltMinForward, Method::kAltMinBackward}) {
    LearnOptions options = instance.options(method);
    options.dtype = Precision::kFloat64;
    EXPECT_LT(instance.error(learn(instance.signals, options, instance.start).model), 1e-10);
  }
}

TEST(Pipelines, StoppedPartWayGiveAShallowerModelThatKnowsItsLayers) {
  const Instance instance(kThreeLayers);
  LearnOptions options = instance.options(Method::kAltMinForward);
  options.altmin.stages = 2;
  const Model forward = learn(instance.signals, options, instance.start).model;
  EXPECT_THAT(forward.spans, testing::ElementsAre(Span{1, 1}, Span{2, 3}));
  EXPECT_LT(instance.error(forward), 1e-5);
  options.method = Method::kAltMinBackward;
  options.limits.steps = 60;
  const Model backward = learn(instance.signals, options, instance.start).model;
  EXPECT_THAT(backward.spans, testing::ElementsAre(Span{2, 2}, Span{3, 3}));
  EXPECT_EQ(score_recovery(backward, instance.generator.truth()).layers.front().found, 1);
}

TEST(Pipelines, AlgorithmOneRunsItsEpsilonSequenceToTheTruth) {
  const Instance instance(kShallow);
  LearnOptions options = instance.options(Method::kAltMinForward);
  options.altmin.threshold = 0.3;
  for (int step = 0; step < 40; ++step) options.altmin.epsilons.push_back(0.5 * std::pow(0.75, step));
  const Learnt learnt = learn(instance.signals, options, instance.start);
  EXPECT_EQ(learnt.summary.steps, 40);
  EXPECT_LT(instance.error(learnt.model), 1e-4);
}

TEST(Limits, CountPerStageAndLeaveTimeForEveryLayer) {
  const Instance instance(kThreeLayers);
  EXPECT_EQ(learn(instance.signals, instance.options(Method::kAltMinBackward, {.steps = 2})).summary.steps, 12);
  EXPECT_EQ(learn(instance.signals, instance.options(Method::kAutoencoder, {.epochs = 1})).summary.steps, 3 + 24);
  const Learnt hurried = learn(instance.signals, instance.options(Method::kAltMinForward, {.seconds = 1e-9}));
  // Every stage gets its turn. Whether it finishes its one step depends on the machine.
  EXPECT_EQ(hurried.summary.stages.size(), 6);
  EXPECT_THAT(hurried.summary.stages, testing::Each(testing::Field(&StageSummary::steps, testing::Le(1))));
  EXPECT_EQ(hurried.summary.stop(), Stop::kTimeLimit);
  EXPECT_EQ(hurried.model.depth(), 3);
}

class AnyLearner : public testing::TestWithParam<Method> {
 protected:
  [[nodiscard]] at::Tensor atoms_from(const at::Tensor& signals, const Dictionaries& start = {}) const {
    return learn(signals, instance.options(GetParam(), {.steps = 6}), start).model.dictionaries.front();
  }

  Instance instance{kShallow};
};
INSTANTIATE_TEST_SUITE_P(Methods, AnyLearner,
                         testing::Values(Method::kAuto, Method::kAutoencoder, Method::kAltMinForward, Method::kKsvd,
                                         Method::kMod, Method::kOnline, Method::kOlshausenField),
                         method_name);

TEST_P(AnyLearner, FindsTheAtomsFromANearbyStart) {
  EXPECT_LT(instance.error(learn(instance.signals, instance.options(GetParam()), instance.start).model), 0.03);
}

TEST_P(AnyLearner, GivesTheSameBitsAtAnyThreadCount) {
  const auto run = [&] { return atoms_from(instance.signals); };
  EXPECT_THAT(test::with_threads(3, run), tensor_eq(test::with_threads(1, run)));
}

TEST_P(AnyLearner, LearnsTheSameAtomsAtAnyScale) {
  for (const double scale : {1e-6, 1e6})
    EXPECT_THAT(atoms_from(instance.signals * scale), TensorNear(atoms_from(instance.signals), 1e-3));
}

TEST_P(AnyLearner, IgnoresZeroRows) {
  const at::Tensor padded = at::stack({instance.signals, at::zeros_like(instance.signals)}, 1).flatten(0, 1);
  EXPECT_THAT(atoms_from(padded), tensor_eq(atoms_from(instance.signals)));
}

TEST_P(AnyLearner, NormalisesAStartAndLeavesTheCallersCopyAlone) {
  const at::Tensor uneven = instance.start[0] * at::arange(1, 49).unsqueeze(1);
  const at::Tensor before = uneven.clone();
  EXPECT_THAT(atoms_from(instance.signals, {uneven}), TensorNear(atoms_from(instance.signals, instance.start), 1e-3));
  EXPECT_THAT(uneven, tensor_eq(before));
}

TEST_P(AnyLearner, ReseedsAnAtomThatNoSampleCanUse) {
  // The data has nothing along an added feature, and the first atom has nothing else.
  const at::Tensor signals = at::constant_pad_nd(instance.signals, {0, 1});
  const at::Tensor start = at::constant_pad_nd(instance.start[0], {0, 1});
  start[0].zero_()[32] = 1;
  const at::Tensor atoms = learn(signals, instance.options(GetParam()), {start}).model.dictionaries.front();
  EXPECT_LT(atoms.select(1, 32).abs().max().item<double>(), 0.1);
}

TEST_P(AnyLearner, NeverGivesANegativeCodeWhenAskedNotTo) {
  LearnOptions options = instance.options(GetParam(), {.steps = 6});
  options.nonnegative = Nonnegative::kCodes;
  EXPECT_GT(Encoder(learn(instance.signals, options).model).encode(instance.signals).values.min().item<double>(), 0);
}

TEST_P(AnyLearner, RefusesDataThatItCannotLearnFrom) {
  const auto learning = [&](const at::Tensor& signals) { return [=, this] { return atoms_from(signals); }; };
  const at::Tensor spoilt = instance.signals.clone();
  spoilt[700][5] = INFINITY;
  EXPECT_THAT(learning(spoilt), refuses("inf at row 700, column 5"));
  EXPECT_THAT(learning(spoilt.slice(0, 0, 0)), refuses("empty"));
  EXPECT_THAT(learning(spoilt.slice(0, 0, 47)), refuses("47 non-zero rows", "48 atoms"));
  EXPECT_THAT(learning(instance.signals * 1e200), refuses("too large to square"));
  EXPECT_THAT(learning(instance.signals * 1e100), refuses("use dtype float64"));
  EXPECT_THAT(learning(at::zeros({100, 32})), refuses("every row"));
  EXPECT_THAT([&] { return learn(spoilt, {.method = GetParam(), .atoms = {4}, .sparsity = {5}}); },
              refuses("sparsity[0] is 5"));
}

TEST(Lambda, IsInTheDatasUnitsAndHeldFixed) {
  const Instance instance(kTwoLayers);
  LearnOptions options = instance.options(Method::kAutoencoder, {.steps = 3});
  options.lambda = {50};
  options.autoencoder.unroll = 17;
  const UnrollOptions encoder =
      learn(1000 * instance.signals, options).model.encoder.value_or(EncoderOptions{}).unrolled;
  EXPECT_THAT(encoder.lambda, testing::Pointwise(testing::DoubleNear(1e-9), {50.0, 5.0}));
  EXPECT_EQ(encoder.lambda_start, 0);
  EXPECT_EQ(encoder.iterations, 17);
}

TEST(Lambda, ThatZeroesEveryCodeIsRefusedWithTheLargestUsefulOne) {
  const Instance instance(kShallow);
  const auto largest = instance.signals.mm(instance.start[0].t()).abs().max().item<double>();
  for (const Method method : {Method::kAutoencoder, Method::kOnline}) {
    LearnOptions options = instance.options(method);
    options.lambda = {1.001 * largest};
    EXPECT_THAT([&] { return learn(instance.signals, options, instance.start); },
                refuses(fmt::format("below {:.4g}", largest)));
  }
}

TEST(Lambda, IsRefusedByAMethodThatHasNone) {
  EXPECT_THAT([] { return resolve({.method = Method::kKsvd, .atoms = {9}, .sparsity = {2}, .lambda = {1}}, 5, {}); },
              refuses("lambda has no effect on method ksvd"));
}

TEST(Autoencoder, EveryVariantActsAndImprovesOnItsStart) {
  const Instance instance(kTwoLayers);
  const auto outer_error = [&](const Model& model) {
    return score_recovery(model, instance.generator.truth()).layers.back().median;
  };
  const std::vector<AutoencoderOptions> variants{{.schedule = Schedule::kGeometric},
                                                 {.schedule = Schedule::kConstant},
                                                 {.learning_rate = 0.01},
                                                 {.momentum = 0},
                                                 {.cascade = true},
                                                 {.tolerance = 0.1},
                                                 {.gradient = Gradient::kExact},
                                                 {.gradient = Gradient::kDetached},
                                                 {.penalty = true},
                                                 {.learn_lambda = true},
                                                 {.project_inner = false},
                                                 {.unroll = 20, .backend = Backend::kReference}};
  LearnOptions options = instance.options(Method::kAutoencoder, {.steps = 40});
  const Model usual = learn(instance.signals, options, instance.start).model;
  for (size_t i = 0; i < variants.size(); ++i) {
    options.autoencoder = variants[i];
    const Model model = learn(instance.signals, options, instance.start).model;
    EXPECT_LT(outer_error(model), 0.85 * outer_error({instance.start})) << "variant " << i;
    // Runs are the same bit for bit, so an option that was ignored would give the usual atoms.
    EXPECT_FALSE(model.dictionaries[0].equal(usual.dictionaries[0])) << "variant " << i;
  }
}

TEST(Autoencoder, RecoversAtomsThatFewOthersUseAndCoefficientsOfAnySize) {
  for (const GeneratorOptions& shape : std::vector<GeneratorOptions>{
           {.features = 48, .atoms = {120, 56}, .sparsity = {2, 3}, .samples = 3000},
           {.features = 32, .atoms = {48}, .sparsity = {3}, .samples = 2000, .coefficients = Law::kGaussian}}) {
    const Instance instance(shape);
    EXPECT_LT(instance.error(learn(instance.signals, instance.options(Method::kAutoencoder), instance.start).model),
              1e-5);
  }
}

TEST(Autoencoder, AStepThatIsTooLongStopsTheRunAndKeepsTheModel) {
  const Instance instance(kShallow);
  LearnOptions options = instance.options(Method::kAutoencoder);
  options.autoencoder.step_sizes = {3};
  const Learnt learnt = learn(instance.signals, options, instance.start);
  EXPECT_EQ(learnt.summary.stop(), Stop::kDiverged);
  EXPECT_THAT(learnt.summary.stages.back().reason, HasSubstr("step is too long"));
  EXPECT_THAT(learnt.model.dictionaries.front(), TensorNear(instance.start.front(), 1e-6));
}

TEST(StreamLearner, LearnsFromUnevenBatchesAndGoesOnFromAModel) {
  const Instance instance(kShallow);
  for (const Method method : {Method::kOnline, Method::kAutoencoder, Method::kMod, Method::kKsvd}) {
    Dictionaries atoms = instance.start;
    int64_t next = 0;
    for (int part = 0; part < 2; ++part) {
      StreamLearner learner(instance.options(method), atoms);
      for (int64_t size = 150; size < 200; next += size, size += 3)
        learner.update(instance.generator.source(next, next + size).all());
      atoms = learner.model().dictionaries;
    }
    EXPECT_LT(instance.error({atoms}), 0.15) << name_of(method);
  }
}

TEST(StreamLearner, WaitsForEnoughRowsToStartFrom) {
  const Instance instance(kShallow);
  StreamLearner learner(instance.options(Method::kOnline));
  EXPECT_TRUE(learner.update(instance.signals.slice(0, 0, 30)).measures.empty());
  EXPECT_THAT([&] { return learner.model(); }, refuses("no model yet"));
  EXPECT_FALSE(learner.update(instance.signals.slice(0, 30, 60)).measures.empty());
  EXPECT_THAT([&] { return learner.update(at::ones({3, 5})); }, refuses("5 features"));
}

TEST(Learn, ALittleNewDataDoesNotCostAModelItsOtherAtoms) {
  const Instance instance(kShallow);
  for (const Method method : {Method::kAuto, Method::kOnline, Method::kAutoencoder, Method::kKsvd}) {
    const at::Tensor few = instance.signals.slice(0, 0, 10) + 0.01 * test::gaussian({10, 32}, 0);
    const Model model =
        learn(few, instance.options(method, {.steps = 200, .convergence = false}), instance.generator.truth()).model;
    EXPECT_GT(score_recovery(model, instance.generator.truth()).layers[0].found, 0.55) << name_of(method);
  }
}

}  // namespace
}  // namespace ds2p::internal
