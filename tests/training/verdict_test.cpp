#include <cstdlib>

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/analysis/diagnosis.h>
#include <ds2p/analysis/verdict/ambiguity.h>
#include <ds2p/core/linalg/rows.h>

#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::Instance;
using test::kShallow;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Diagnosis verdict(const Instance& instance, const Model& model) {
  return diagnose(model, instance.signals, instance.generator.source(10000, 10300).all());
}

bool is_clear(const Diagnosis& found) { return found.finding == Finding::kExact || found.finding == Finding::kNoisy; }

at::Tensor uniform(at::IntArrayRef shape, uint64_t seed) { return at::special_ndtr(test::gaussian(shape, seed)); }

// Each atom is in a code by chance, `mean` of them on average.
at::Tensor varying_codes(int64_t samples, int64_t atoms, int64_t mean, uint64_t seed) {
  const at::Tensor values = test::gaussian({samples, atoms}, seed).sign() * (1 + uniform({samples, atoms}, seed + 1));
  return values * (uniform({samples, atoms}, seed + 2) < static_cast<double>(mean) / atoms);
}

Model with_budget(const Dictionaries& dictionaries, int64_t sparsity) {
  return {dictionaries, EncoderOptions{.omp = {.sparsity = sparsity}}};
}

TEST(Verdict, NoticesOneMissingAtomWithOrWithoutNoise) {
  for (const std::optional<double> snr : {std::optional<double>(), std::optional(30.0)}) {
    GeneratorOptions shape = kShallow;
    shape.snr = snr;
    const Instance instance(shape);
    const at::Tensor truth = instance.generator.truth()[0];
    EXPECT_EQ(verdict(instance, with_budget({truth}, 2)).finding, snr ? Finding::kNoisy : Finding::kExact);
    const Diagnosis found = verdict(instance, with_budget({truth.slice(0, 1)}, 2));
    EXPECT_EQ(found.finding, Finding::kIncomplete);
    const auto users = (instance.generator.codes(at::arange(1200)).indices == 0).sum().item<double>();
    EXPECT_NEAR(found.explained, 1 - users / 1200, 0.005);
  }
}

TEST(Verdict, NamesPoorRareAndDuplicateAtoms) {
  const Instance instance(kShallow);
  const at::Tensor truth = instance.generator.truth()[0];
  const at::Tensor atoms = at::cat({truth, test::unit_atoms(1, 32, 1), -truth.slice(0, 3, 4)});
  atoms[7].add_(test::unit_atoms(1, 32, 2)[0], 1e-4);
  const Diagnosis found = verdict(instance, with_budget({atoms}, 2));
  EXPECT_EQ(found.finding, Finding::kIncomplete);
  EXPECT_THAT(found.doubtful[0].poor, ElementsAre(7));
  EXPECT_THAT(found.doubtful[0].duplicate, testing::AnyOf(ElementsAre(3), ElementsAre(49)));
  EXPECT_THAT(found.doubtful[0].rare, testing::Contains(48));
  EXPECT_THAT(verdict(instance, with_budget({truth}, 2)).doubtful[0].rare, IsEmpty());
}

TEST(Verdict, TellsTheCodersMissesFromTheModels) {
  // Inner atoms of two entries make the product so coherent that no coder finds every code.
  const Instance instance({.features = 30, .atoms = {100, 40}, .sparsity = {3, 2}, .samples = 2000});
  Dictionaries layers = instance.generator.truth();
  const Diagnosis found = verdict(instance, with_budget(layers, 3));
  const at::Tensor atoms = unit_rows(product(layers));
  ASSERT_GT((pruned_omp(atoms, instance.signals, {3}).residuals > 1e-3).sum().item<int64_t>(), 100);
  EXPECT_EQ(found.finding, Finding::kExact) << found.message;
  layers[0] = layers[0].slice(0, 3);
  EXPECT_EQ(verdict(instance, with_budget(layers, 3)).finding, Finding::kIncomplete);
}

TEST(Verdict, DoesNotTakeAnErrorInEveryAtomForNoise) {
  const Instance instance(kShallow);
  const Model nearly = with_budget(warm_start(instance.generator.truth(), 60, 0), 2);
  EXPECT_THAT(verdict(instance, nearly).message, testing::HasSubstr("not exact"));
}

TEST(Verdict, SaysWhenTheLayersAreNotPinnedDown) {
  const Instance instance(kShallow);
  const Diagnosis found = verdict(instance, with_budget({at::eye(48, at::kDouble), instance.generator.truth()[0]}, 2));
  EXPECT_TRUE(found.alarming());
  EXPECT_THAT(found.message, testing::HasSubstr("and 40 more of layer 2"));
}

TEST(Verdict, DoesNotTakeDataThatIsNotSparseForNoisyData) {
  const Model model = with_budget({test::unit_atoms(48, 32, 0)}, 2);
  EXPECT_EQ(diagnose(model, test::gaussian({500, 32}, 1)).finding, Finding::kApproximate);
}

TEST(Verdict, NamesWhatHoldsNearlyAllTheEnergyAndGivesNoAllClear) {
  const Instance instance(kShallow);
  const at::Tensor stamped = instance.signals.clone();
  stamped.select(1, 3).copy_(1.7e9 + 60 * at::arange(1200, at::kDouble));
  const at::Tensor spiked = instance.signals.clone();
  spiked[100][5] = 1e9;
  for (const auto& [signals, cause] :
       std::vector<std::pair<at::Tensor, std::string>>{{stamped, "column 3 "},
                                                       {spiked, "row 100, at column 5 "},
                                                       {instance.signals + 2, "the mean sample"},
                                                       {test::gaussian({1200, 32}, 0) + 1e4, "the mean sample"}}) {
    LearnOptions options = instance.options(Method::kAuto, {.steps = 20});
    options.offset = false;
    const Diagnosis found = diagnose(learn(signals, options).model, signals);
    EXPECT_EQ(found.finding, Finding::kApproximate);
    EXPECT_THAT(found.message, HasSubstr(cause));
  }
}

TEST(Verdict, FindsCodesOfVaryingLengthExactAndStillNoticesAMissingAtom) {
  const at::Tensor atoms = test::unit_atoms(128, 64, 0);
  const at::Tensor signals = varying_codes(3000, 128, 8, 1).mm(atoms);
  EXPECT_EQ(diagnose(with_budget({atoms}, 8), signals).finding, Finding::kExact);
  EXPECT_EQ(diagnose(with_budget({atoms.slice(0, 1)}, 8), signals).finding, Finding::kIncomplete);
}

TEST(Verdict, DoesNotClearAtomsThatFitExactlyWithAnEntryToSpare) {
  const Instance instance(kShallow);
  const at::Tensor sheared = instance.generator.truth()[0].clone();
  sheared[4].add_(sheared[9], 0.5);
  const Diagnosis found = verdict(instance, with_budget({sheared}, 3));
  EXPECT_EQ(found.finding, Finding::kIncomplete);
  EXPECT_THAT(found.doubtful[0].ambiguous, testing::Contains(4));
}

TEST(Verdict, RaisesNoAlarmOnDataThatHasNoTrueAtoms) {
  const at::Tensor decaying = test::gaussian({1500, 32}, 0) * at::logspace(0, -2, 32, 10, at::kDouble);
  const at::Tensor rotation = std::get<0>(at::linalg_qr(test::gaussian({32, 32}, 1)));
  for (const at::Tensor& signals : {decaying.mm(rotation), test::gaussian({1500, 3}, 2).mm(rotation.slice(0, 0, 3))}) {
    const Diagnosis found =
        diagnose(learn(signals, {.atoms = {40}, .sparsity = {8}, .limits = {.steps = 20}}).model, signals);
    EXPECT_EQ(found.finding, Finding::kApproximate);
    EXPECT_FALSE(found.alarming()) << found.message;
  }
}

TEST(Verdict, DoesNotBlameTheAtomsForAFewRowsOfJunk) {
  const Instance instance(kShallow);
  const at::Tensor signals = at::cat({instance.signals, 2 * test::unit_atoms(20, 32, 1)});
  EXPECT_EQ(diagnose(with_budget(instance.generator.truth(), 2), signals).finding, Finding::kExact);
}

TEST(Verdict, GivesNoAllClearWhileMostAtomsAreDoubtful) {
  const Instance instance(kShallow);
  const at::Tensor atoms = at::cat({instance.generator.truth()[0], test::unit_atoms(60, 32, 1)});
  EXPECT_THAT(verdict(instance, with_budget({atoms}, 2)).message, HasSubstr("most atoms are doubtful"));
  EXPECT_EQ(verdict(instance, with_budget({atoms.slice(0, 0, 90)}, 2)).finding, Finding::kExact);
}

// Atom 0 has three users, two of which also hold atom 1. With atoms 1 and 4 added to it, each still has three entries.
TEST(Ambiguity, TellsAnInnerAtomFromItsEquallySparseMixture) {
  const at::Tensor users =
      at::tensor({1., 1., 1., 0., 0., 0., 1., 1., 0., 1., 0., 0., 1., 0., 0., 0., 1., 1.}).view({3, 6});
  const at::Tensor change = at::eye(6, at::kDouble);
  change[0][1] = change[0][4] = 1;
  const at::Tensor others = users.mm(change.inverse());
  ASSERT_THAT(others.ne(0).sum(1), test::tensor_eq(users.ne(0).sum(1)));
  const Replaceable pure = replaceable_atoms(at::eye(6, at::kDouble), SparseCodes::from_dense(users), 1e-6);
  EXPECT_TRUE(pure.any[0].item<bool>());
  EXPECT_FALSE(pure.freely[0].item<bool>());
  EXPECT_TRUE(replaceable_atoms(change, SparseCodes::from_dense(others), 1e-6).freely[0].item<bool>());
  users[1][1] = 0.7;
  EXPECT_FALSE(replaceable_atoms(at::eye(6, at::kDouble), SparseCodes::from_dense(users), 1e-6).any[0].item<bool>());
}

struct Case {
  at::Tensor signals;
  at::Tensor truth;
  LearnOptions options;
  bool noisy = false;
};

// Eight kinds in turn: clean, noisy, too few atoms, too many, an offset, spikes, scaled columns and varying lengths.
Case generated_case(int64_t index) {
  Random random(0, "verdict case", index);
  const auto pick = [&](std::initializer_list<double> choices) {
    return choices.begin()[random.below(std::ssize(choices))];
  };
  const int64_t kind = index % 8;
  const int64_t features = 20 + random.below(29);
  const auto atoms = static_cast<int64_t>(features * pick({1, 1.5, 2}));
  const int64_t sparsity = 2 + random.below(1 + features / 16);
  const Instance instance({.features = features,
                           .atoms = {atoms},
                           .sparsity = {sparsity},
                           .samples = atoms * (30 + random.below(40)),
                           .coefficients = random.below(4) == 0 ? Law::kGaussian : Law::kUniform},
                          index);
  Case made{instance.signals, instance.generator.truth()[0], instance.options(Method::kAuto, {.steps = 100})};
  if (kind == 7)
    made.signals =
        varying_codes(instance.shape.samples, atoms, made.options.sparsity[0] += 1, 3 * index).mm(made.truth);
  const auto level = made.signals.square().mean().sqrt().item<double>();
  made.noisy = kind == 1 || (kind > 1 && random.below(3) == 0);
  if (made.noisy)
    made.signals +=
        level * std::pow(10, -pick({15, 20, 30, 40, 60}) / 20) * test::gaussian(made.signals.sizes(), index);
  if (kind == 2) made.options.atoms[0] -= std::llround(pick({1, 1, 2, atoms / 4.0}));
  if (kind == 3) made.options.atoms[0] += std::llround(pick({1, 4, atoms / 4.0, 0.8 * atoms}));
  if (kind == 4) {
    made.signals += level * pick({0.1, 0.3, 1, 3, 10, 1e4});
    made.options.atoms[0] += random.below(2);
  }
  for (int64_t spikes = kind == 5 ? std::llround(pick({1, 1, 5})) : 0; spikes > 0; --spikes)
    made.signals[random.below(made.signals.size(0))][random.below(features)] = level * pick({10, 100, 1e3, 1e9});
  if (kind == 6) {
    const at::Tensor factors = at::ones({features}, at::kDouble);
    factors.slice(0, 0, std::llround(pick({1, 1, 3}))).fill_(pick({0.01, 3, 10, 100, 1e4}));
    made.signals = made.signals * factors;
    made.truth = made.truth * factors;
  }
  if (random.below(3) == 0) made.options.sparsity.clear();
  return made;
}

TEST(Verdict, DoubtsAnAtomThatWasSplitInTwoToAbsorbAnOffset) {
  const Instance instance({.features = 36, .atoms = {72}, .sparsity = {3}, .samples = 4000, .snr = 18});
  const at::Tensor truth = instance.generator.truth()[0];
  const at::Tensor shift = 0.17 * test::unit_atoms(1, 36, 5);
  const at::Tensor sizes = instance.generator.codes(at::arange(4000)).to_dense().slice(1, 0, 1).abs();
  const at::Tensor split =
      unit_rows(at::cat({truth.slice(0, 0, 1) + shift, truth.slice(0, 0, 1) - shift, truth.slice(0, 1)}));
  EXPECT_TRUE(is_clear(diagnose(with_budget({truth}, 3), instance.signals)));
  EXPECT_THAT(diagnose(with_budget({split}, 3), instance.signals + sizes * shift).message, HasSubstr("so alike"));
}

// `make check-verdict` takes hundreds of instances.
TEST(Verdict, OverGeneratedInstancesGivesNoFalseAllClearAndFewFalseAlarms) {
  const char* asked = std::getenv("DS2P_VERDICT_INSTANCES");  // NOLINT(concurrency-mt-unsafe)
  const int64_t count = asked != nullptr ? std::stoll(asked) : 16;
  int64_t cleared = 0;
  int64_t false_alarms = 0;
  for (int64_t index = 0; index < count; ++index) {
    const Case made = generated_case(index);
    const Model model = learn(made.signals, made.options).model;
    const AtomErrors errors = score_recovery(model, {made.truth}).layers[0];
    const Diagnosis found = diagnose(model, made.signals);
    const bool exact = errors.worst < 1e-3;
    cleared += is_clear(found) ? 1 : 0;
    EXPECT_TRUE(!is_clear(found) || (errors.found == 1 && (exact || found.finding == Finding::kNoisy)))
        << index << ": " << found.message;
    // Without noise, atoms that are only near the truth deserve an alarm.
    if (is_clear(found) || found.standout || !(made.noisy ? errors.found == 1 : exact)) continue;
    ++false_alarms;
    fmt::print("instance {}, with a worst error of {:.1e}: {}\n", index, errors.worst, found.message);
  }
  fmt::print("{} instances: {} cleared, {} false alarms\n", count, cleared, false_alarms);
  EXPECT_LE(false_alarms, std::max<int64_t>(count / 50, 1));
  EXPECT_GT(cleared, count / 3);
}

}  // namespace
}  // namespace ds2p::internal
