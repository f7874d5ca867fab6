// Recovery from the data alone.
#include <ds2p/analysis/diagnosis.h>
#include <ds2p/training/recipe/resolve.h>

#include "support/errors.h"
#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::Instance;
using test::kShallow;
using test::kSmallDeep;
using testing::ElementsAre;

constexpr double kFound = 0.141;  // The sine at a cosine of 0.99.

Diagnosis verdict(const Instance& instance, const Model& model) {
  return diagnose(model, instance.signals, instance.generator.source(10000, 10300).all());
}

TEST(ColdStart, RecoversEveryLayerExactlyAndRaisesNoAlarm) {
  GeneratorOptions positive = kSmallDeep;
  positive.nonnegative = Nonnegative::kCodes;
  const GeneratorOptions three{.features = 40, .atoms = {300, 110, 44}, .sparsity = {2, 3, 3}, .samples = 3500};
  int64_t seed = 0;
  for (const GeneratorOptions& shape : {kShallow, kSmallDeep, kSmallDeep, three, positive}) {
    SCOPED_TRACE(++seed);
    const Instance instance(shape, seed);
    const Model model = learn(instance.signals, instance.options(Method::kAuto)).model;
    EXPECT_LT(instance.error(model), 1e-5);
    EXPECT_EQ(verdict(instance, model).finding, Finding::kExact);
  }
}

TEST(ColdStart, ServesThePipelinesAndTheAutoencoder) {
  const Instance instance(kShallow);
  for (const Method method : {Method::kAltMinForward, Method::kAltMinBackward, Method::kAutoencoder})
    EXPECT_LT(instance.error(learn(instance.signals, instance.options(method)).model), 1e-5) << name_of(method);
}

TEST(ColdStart, EstimatesEverySparsityAndTheNoise) {
  GeneratorOptions noisy = kSmallDeep;
  noisy.snr = 30;
  const Instance instance(noisy);
  const Model model = learn(instance.signals, {.atoms = noisy.atoms}).model;
  EXPECT_THAT(model.sparsity(), ElementsAre(2, 3));
  EXPECT_LT(instance.error(model), kFound);
  const Diagnosis found = verdict(instance, model);
  EXPECT_EQ(found.finding, Finding::kNoisy);
  EXPECT_NEAR(found.noise, std::pow(10, -1.5), 0.005);
}

TEST(ColdStart, DoesNotWaitOnSamplesThatTheCoderMisses) {
  // With so few features, OMP misses one sample in twelve even with the true atoms.
  for (int64_t seed = 0; seed < 3; ++seed) {
    const Instance instance({.features = 16, .atoms = {40}, .sparsity = {3}, .samples = 1500, .snr = 25}, seed);
    const auto learnt = learn(instance.signals, instance.options(Method::kAuto));
    EXPECT_LT(instance.error(learnt.model), kFound) << seed;
    EXPECT_LT(learnt.summary.stages.front().steps, 200) << seed;
  }
}

TEST(ColdStart, IsExactThoughAFifthOfTheSamplesAreMiscoded) {
  for (int64_t seed = 0; seed < 2; ++seed) {
    const Instance instance({.features = 30, .atoms = {160, 40}, .sparsity = {3, 2}, .samples = 3000}, 300 + seed);
    EXPECT_LT(instance.error(learn(instance.signals, instance.options(Method::kAuto)).model), 1e-5) << seed;
  }
}

TEST(ColdStart, FindsASparsityAboveItsFirstGuess) {
  const Instance instance({.features = 48, .atoms = {60}, .sparsity = {5}, .samples = 1500});
  const Model model = learn(instance.signals, {.atoms = {60}}).model;
  EXPECT_THAT(model.sparsity(), ElementsAre(5));
  EXPECT_LT(instance.error(model), 1e-5);
}

TEST(ColdStart, WithTooManyAtomsFindsTheTrueOnesAndNamesTheSpares) {
  const Instance instance(kSmallDeep);
  const Model model = learn(instance.signals, {.atoms = {150, 45}, .sparsity = {2, 3}}).model;
  EXPECT_LT(instance.error(model), 1e-3);
  const Diagnosis found = verdict(instance, model);
  EXPECT_FALSE(found.alarming()) << found.message;
  EXPECT_NEAR(found.doubtful.front().rare.size(), 30, 3);
}

TEST(ColdStart, AFewWildSamplesSpoilNoAtom) {
  const Instance instance(kShallow);
  const at::Tensor signals = at::cat({instance.signals, test::gaussian({12, 32}, 0)});
  EXPECT_LT(instance.error(learn(signals, instance.options(Method::kAuto)).model), 1e-4);
}

TEST(WarmSearch, SplitsAnAtomThatCoversTwoIntoTheSlotOfADuplicate) {
  const Instance instance(kShallow);
  const at::Tensor start = instance.generator.truth()[0].clone();
  start[0] += start[1];
  start[1] = start[2];
  EXPECT_LT(instance.error(learn(instance.signals, instance.options(Method::kAuto), {start}).model), 1e-5);
}

TEST(WarmSearch, KeepsAnAtomThatOneNoisySampleUses) {
  const Instance instance(kShallow);
  const at::Tensor rare = test::unit_atoms(1, 32, 5);
  const at::Tensor clean = at::cat({instance.signals, 2 * rare});
  const at::Tensor signals = clean + 0.005 * test::gaussian(clean.sizes(), 1);
  const Dictionaries start{at::cat({instance.generator.truth()[0], rare})};
  for (const Method method : {Method::kAuto, Method::kAutoencoder, Method::kOnline, Method::kAltMinForward}) {
    const Model model = learn(signals,
                              {.method = method,
                               .sparsity = {2},
                               .batch_size = method == Method::kOnline ? std::optional(32) : std::nullopt,
                               .limits = {.epochs = 6}},
                              start)
                            .model;
    EXPECT_EQ(score_recovery(model, start).layers[0].found, 1) << name_of(method);
  }
}

TEST(ColdStart, AMissingSparsityNeedsTheSearch) {
  EXPECT_THAT([] { return resolve({.atoms = {9}, .search = false}, 5, {}); }, test::refuses("sparsity is missing"));
}

TEST(Auto, IsTheAutoencoderWhenGivenOneOfItsOptions) {
  const auto chosen = [](LearnOptions options) {
    options.atoms = {9};
    options.sparsity = {2};
    return resolve(options, 5, {}).method;
  };
  EXPECT_EQ(chosen({}), Method::kAuto);
  for (const LearnOptions& options :
       std::vector<LearnOptions>{{.lambda = {1}}, {.batch_size = 8}, {.autoencoder = {.unroll = 3}}})
    EXPECT_EQ(chosen(options), Method::kAutoencoder);
}

}  // namespace
}  // namespace ds2p::internal
