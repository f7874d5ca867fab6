#include <atomic>

#include <ds2p/core/text/options_json.h>
#include <ds2p/data/checkpoint_file.h>
#include <ds2p/data/safetensors.h>
#include <ds2p/training/recipe/resolve.h>

#include "support/errors.h"
#include "support/files.h"
#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::Instance;
using test::tensor_eq;

void expect_same(const Learnt& actual, const Learnt& expected) {
  ASSERT_EQ(actual.model.depth(), expected.model.depth());
  for (int64_t l = 0; l < actual.model.depth(); ++l)
    EXPECT_THAT(actual.model.dictionaries[l], tensor_eq(expected.model.dictionaries[l]));
  EXPECT_EQ(as_json(actual.model.encoder), as_json(expected.model.encoder));
  EXPECT_EQ(actual.summary.steps, expected.summary.steps);
  EXPECT_EQ(actual.summary.passes, expected.summary.passes);
  EXPECT_EQ(actual.summary.stop(), expected.summary.stop());
}

class Resume : public testing::TestWithParam<Method> {
 protected:
  // Noise keeps every learner moving, so that any state that is forgotten shows.
  static Instance make_instance() {
    GeneratorOptions shape = traits_of(GetParam()).deep ? test::kSmallDeep : test::kShallow;
    shape.snr = 25;
    shape.samples = 700;
    return Instance(shape);
  }

  [[nodiscard]] Learnt run(int64_t steps, const Watch& watch = {}) const {
    LearnOptions options = instance.options(GetParam(), {.steps = steps});
    if (GetParam() == Method::kAutoencoder) options.autoencoder.learn_lambda = true;
    const bool cold = GetParam() == Method::kAuto;
    if (cold) options.sparsity.clear();
    return learn(instance.signals, options, cold ? Dictionaries{} : instance.start, watch);
  }

  [[nodiscard]] Checkpoint through_a_file(const Checkpoint& checkpoint) const {
    save_checkpoint(scratch / "checkpoint.safetensors", {checkpoint});
    return load_checkpoint(scratch / "checkpoint.safetensors").stages;
  }

  Instance instance = make_instance();
  test::Scratch scratch;
};
INSTANTIATE_TEST_SUITE_P(Methods, Resume,
                         testing::Values(Method::kAuto, Method::kAutoencoder, Method::kAltMinForward,
                                         Method::kAltMinBackward, Method::kKsvd, Method::kMod, Method::kOnline,
                                         Method::kHebbian, Method::kHebbianUnbiased, Method::kOlshausenField),
                         test::method_name);

TEST_P(Resume, FromEveryStepInTurnEndsAtTheSameBits) {
  constexpr int64_t kSteps = 36;
  Checkpoint last;
  Learnt resumed;
  int64_t runs = 0;
  do {
    std::atomic<bool> interrupt = false;
    resumed = run(kSteps, {.observe = [&](const Progress& /*progress*/) { interrupt = true; },
                           .interrupt = &interrupt,
                           .save = [&](const Checkpoint& checkpoint) { last = checkpoint; },
                           .resume = last});
    last = through_a_file(last);
    ASSERT_LT(++runs, 200);
  } while (resumed.summary.stop() == Stop::kInterrupted);
  EXPECT_GT(runs, 3);
  expect_same(resumed, run(kSteps));
}

TEST_P(Resume, WithALargerLimitIsTheRunThatHadItFromTheStart) {
  Checkpoint last;
  const Learnt first = run(3, {.save = [&](const Checkpoint& checkpoint) { last = checkpoint; }});
  expect_same(run(3, {.resume = last}), first);
  expect_same(run(5, {.resume = last}), run(5));
}

TEST(Checkpoints, CarryTheAutoencodersLastPhase) {
  const Instance instance(test::kShallow);
  const auto run = [&](int64_t steps, const Watch& watch) {
    return learn(instance.signals, instance.options(Method::kAutoencoder, {.steps = steps}), instance.start, watch);
  };
  int64_t halfway = 0;
  const auto note = [&](const Progress& progress) {
    const auto& measures = progress.step.measures;
    // Shrinkage alone leaves a residual above λ, so a smaller one comes from refitted codes.
    if (halfway == 0 && !measures.empty() && measures.at("residual") < measures.at("lambda") / 100)
      halfway = progress.summary.steps;
  };
  const Learnt whole = run(1000, {.observe = note});
  ASSERT_GT(halfway, 0);
  Checkpoint last;
  EXPECT_EQ(run(halfway, {.save = [&](const Checkpoint& checkpoint) { last = checkpoint; }}).summary.stop(),
            Stop::kStepLimit);
  expect_same(run(1000, {.resume = last}), whole);
}

TEST(Checkpoints, AreTakenAtTheIntervalAsked) {
  const Instance instance(test::kShallow);
  for (const auto& [interval, expected] : {std::pair{0.0, 5}, std::pair{1e9, 2}}) {
    int saves = 0;
    const Watch watch{.save = [&](const Checkpoint& /*checkpoint*/) { ++saves; }, .seconds_between_saves = interval};
    EXPECT_EQ(learn(instance.signals, instance.options(Method::kKsvd, {.steps = 4}), {}, watch).summary.steps, 4);
    EXPECT_EQ(saves, expected);
  }
}

TEST(Checkpoints, ThatAreDamagedOrNewerAreRefused) {
  const test::Scratch scratch;
  const std::string path = scratch / "checkpoint.safetensors";
  save_checkpoint(path, {{{{"atoms", at::ones({3, 3})}}}});
  Safetensors file = read_safetensors(path);
  test::damage(path, 5);
  EXPECT_THAT([&] { return load_checkpoint(path); }, test::refuses("damaged"));
  file.metadata["ds2p.checkpoint_version"] = "12";
  write_safetensors(path, file);
  EXPECT_THAT([&] { return load_checkpoint(path); }, test::refuses("version 12", "upgrade ds2p"));
}

}  // namespace
}  // namespace ds2p::internal
