// What changes once a problem is too large for the search alone, or is not sparse at all.
#include <atomic>

#include <ds2p/algorithms/alternation/plain_coding.h>
#include <ds2p/algorithms/coding/sparsity_trial.h>
#include <ds2p/algorithms/search/warm_up.h>
#include <ds2p/algorithms/updates/averaged_update.h>
#include <ds2p/analysis/diagnosis.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/training/loop/fit.h>

#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::Instance;
using testing::HasSubstr;

// Gaussian, with a spectrum that falls as a power, like that of photographs.
at::Tensor natural_signals(int64_t count, int64_t features, double power, uint64_t seed = 0) {
  return test::gaussian({count, features}, seed, at::kFloat) * at::arange(1, features + 1, at::kFloat).pow(-power);
}

TEST(SparsityTrial, TellsSparseDataFromDataThatIsOnlyCompressible) {
  for (int64_t seed = 0; seed < 4; ++seed) {
    const int64_t sparsity = 2 + 2 * seed;
    for (const std::optional<double> snr : {std::optional<double>(), {30}, {15}}) {
      const Instance instance({.features = 96, .atoms = {128}, .sparsity = {sparsity}, .samples = 300, .snr = snr},
                              seed);
      EXPECT_TRUE(try_sparsity(instance.generator.truth().front(), instance.signals, {sparsity}).is_sparse());
    }
    const at::Tensor signals = natural_signals(500, 96, 2, seed);
    const SparsityTrial trial = try_sparsity(unit_rows(signals.slice(0, 300)), signals.slice(0, 0, 300), {sparsity});
    EXPECT_TRUE(trial.is_close());
    EXPECT_FALSE(trial.is_sparse());
  }
}

TEST(SparsityTrial, DoesNotTakeOneStrongDirectionForCodesOfOneAtom) {
  const at::Tensor signals = natural_signals(600, 96, 1) + 3;
  EXPECT_FALSE(try_sparsity(unit_rows(signals.slice(0, 560)), signals.slice(0, 0, 500), {1}).is_sparse());
}

TEST(NaturalData, IsFittedBetterByTheMeanOfWanderingAtomsThanByPlainOnlineSteps) {
  double ratios = 0;
  for (uint64_t seed = 0; seed < 3; ++seed) {
    const at::Tensor signals = natural_signals(3500, 24, 0.5, seed).pow(3) / 4;
    const auto held_out_residual = [&](std::unique_ptr<UpdateStep> update) {
      Alternation learner(signals.slice(0, 0, 48), omp_coding({3}), std::move(update), {.batch_size = 500});
      std::ignore = fit(learner, signals.slice(0, 0, 1500), {.steps = 100, .convergence = false}, 0);
      return code_all(learner.model().dictionaries[0], signals.slice(0, 1500), OmpOptions{.sparsity = 3})
          .rms_residual();
    };
    ratios += held_out_residual(averaged_update()) / held_out_residual(online_update());
  }
  EXPECT_LT(ratios / 3, 0.995);
}

TEST(NaturalData, IsRefinedOnMiniBatchesHoweverWellItIsFitted) {
  const Learnt learnt =
      learn(natural_signals(3000, 32, 2), {.atoms = {48}, .sparsity = {5}, .limits = {.steps = 2}, .search = false});
  EXPECT_EQ(learnt.model.encoder.value_or(EncoderOptions{.coder = Coder::kLasso}).coder, Coder::kOmp);
  EXPECT_LT(learnt.summary.passes, 1);
}

TEST(NaturalData, IsNotFittedWorseAfterLearningThanBefore) {
  const at::Tensor signals = natural_signals(4500, 128, 0.5);
  const auto held_out_residual = [&](int64_t steps) {
    const Model model =
        learn(signals.slice(0, 500), {.atoms = {768}, .sparsity = {16}, .limits = {.steps = steps}, .search = false})
            .model;
    return code_all(model.dictionaries.front(), signals.slice(0, 0, 500), OmpOptions{.sparsity = 16}).rms_residual();
  };
  EXPECT_LT(held_out_residual(3), held_out_residual(0));
}

TEST(NaturalData, GetsAnApproximateVerdictThatBlamesNoAtom) {
  const at::Tensor signals = natural_signals(1200, 128, 0.6);
  const Diagnosis verdict = diagnose({{unit_rows(signals.slice(0, 1000))}, EncoderOptions{.omp = {.sparsity = 24}}},
                                     signals.slice(0, 0, 1000));
  EXPECT_EQ(verdict.finding, Finding::kApproximate);
  EXPECT_THAT(verdict.doubtful.at(0).poor, testing::IsEmpty());
}

TEST(WarmUp, FindsMostAtomsOfSparseDataAndThenMakesWay) {
  const Instance instance({.features = 64, .atoms = {128}, .sparsity = {4}, .samples = 8000});
  const at::Tensor signals = (instance.signals / 3).to(at::kFloat);
  const auto learner = warm_up({signals.slice(0, 0, 128)}, signals, {4}, /*warm=*/false);
  EXPECT_THAT(fit(*learner, signals, {}, 0).stages.at(0).reason, HasSubstr("found the data to be sparse"));
  EXPECT_GT(score_recovery(learner->model(), instance.generator.truth()).layers.at(0).found, 0.8);
}

TEST(WarmUp, GivesNaturalDataShortCodesUnlessItsStartIsWarm) {
  const at::Tensor signals = natural_signals(2000, 64, 1);
  for (const bool warm : {false, true}) {
    const Step step = warm_up({signals.slice(0, 1900)}, signals, {12}, warm)->step(signals.slice(0, 0, 500));
    EXPECT_EQ(step.measures.at("nonzeros"), warm ? 12 : 3);
  }
}

TEST(WarmUp, LengthensItsCodesWhileMoreAtomsPay) {
  const Instance instance({.features = 128, .atoms = {160}, .sparsity = {7}, .samples = 6000});
  const at::Tensor signals = (instance.signals / 4).to(at::kFloat);
  const auto learner = warm_up({signals.slice(0, 0, 160)}, signals, {0}, /*warm=*/false);
  EXPECT_LT(learner->encoder().omp.sparsity, 5);
  EXPECT_THAT(fit(*learner, signals, {}, 0).stages.at(0).reason, HasSubstr("found the data to be sparse"));
  EXPECT_GE(learner->encoder().omp.sparsity, 7);
}

TEST(WarmUp, DoesNotHideSparseDataBehindJunkRows) {
  const Instance instance({.features = 48, .atoms = {96}, .sparsity = {3}, .samples = 17000, .junk = 0.05});
  ASSERT_TRUE(needs_warm_up(instance.signals, 96, 3, /*warm=*/false));
  EXPECT_LT(instance.error(learn(instance.signals, instance.options(Method::kAuto)).model), 1e-5);
}

TEST(WarmUp, LetsTheSearchRecoverLongCodes) {
  const Instance instance({.features = 64, .atoms = {128}, .sparsity = {10}, .samples = 8500}, 1);
  EXPECT_LT(instance.error(learn(instance.signals, instance.options(Method::kAuto)).model), 1e-5);
}

TEST(WarmUp, LeadsALargeRunWhoseAtomsTheSearchThenLeavesAloneAndResumes) {
  const at::Tensor signals = natural_signals(8300, 500, 0.5);
  const LearnOptions options{.atoms = {500, 40}, .sparsity = {4, 3}, .limits = {.steps = 2}};
  ASSERT_TRUE(needs_warm_up(signals, 500, 4, /*warm=*/false));
  EXPECT_FALSE(needs_warm_up(signals.slice(0, 0, 8192), 500, 4, /*warm=*/false));

  std::vector<at::Tensor> ends;
  const auto keep_ends = [&](const Progress& progress) {
    if (progress.stage_ends) ends.push_back(progress.model().dictionaries.back());
  };
  const Learnt whole = learn(signals, options, {}, {keep_ends});
  ASSERT_EQ(ends.size(), 4U);
  EXPECT_THAT(whole.summary.stages[1].reason, HasSubstr("not sparse enough"));
  EXPECT_THAT(ends[1], test::TensorNear(ends[0], 1e-6));

  Checkpoint last;
  std::atomic<bool> interrupt = false;
  const Watch stop_early{.observe = [&](const Progress& progress) { interrupt = progress.summary.steps == 1; },
                         .interrupt = &interrupt,
                         .save = [&](const Checkpoint& checkpoint) { last = checkpoint; }};
  ASSERT_EQ(learn(signals, options, {}, stop_early).summary.stop(), Stop::kInterrupted);
  EXPECT_THAT(learn(signals, options, {}, {.resume = last}).model.dictionaries.back(),
              test::tensor_eq(whole.model.dictionaries.back()));
}

}  // namespace
}  // namespace ds2p::internal
