// The path that a GPU takes, on the mock device. It finds code that assumes the CPU; it says nothing of CUDA's own ops.
#include <ds2p/ds2p.h>

#include "device/mock_device.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;
using test::refuses;
using test::TensorNear;

constexpr const char* kMock = "mock:0";

// Runs a clone of `module` there, and compares its output and gradients.
template <typename Module>
void expect_the_same_off_cpu(Module module) {
  module->to(at::kDouble);
  Module moved(std::dynamic_pointer_cast<typename Module::Impl>(module->clone()));
  moved->to(c10::Device(kMock));
  const at::Tensor signals = gaussian({6, 12}, 1);
  const at::Tensor output = moved(signals.to(kMock));
  ASSERT_EQ(output.device().str(), kMock);
  EXPECT_THAT(output.cpu(), TensorNear(module(signals), 1e-10));
  output.square().sum().backward();
  module(signals).square().sum().backward();
  for (const auto& parameter : module->named_parameters()) {
    EXPECT_THAT(moved->named_parameters()[parameter.key()].grad().cpu(), TensorNear(parameter->grad(), 1e-6))
        << parameter.key();
  }
  moved->decoder->project();
  EXPECT_THAT([&] { return moved(signals); }, refuses("signals are on cpu"));
}

TEST(MockDevice, RefusesTensorsFromTheCpu) {
  const at::Tensor ones = at::ones({2});
  EXPECT_EQ((ones.to(kMock) + ones.to(kMock)).sum().item<double>(), 4);
  EXPECT_THAT([&] { return ones.to(kMock).dot(ones); },
              testing::ThrowsMessage<c10::Error>(testing::HasSubstr("mixes")));
}

TEST(MockDevice, CountsEachWayOfWaitingForIt) {
  const at::Tensor ones = at::ones({2}).to(kMock);
  const int64_t before = test::waits_for_the_mock();
  const at::Tensor total = (ones + ones).sum();
  EXPECT_EQ(test::waits_for_the_mock(), before);
  EXPECT_EQ(total.item<double>(), 4);
  EXPECT_EQ(ones.nonzero().size(0), 2);
  EXPECT_TRUE(ones.cpu().is_cpu());
  EXPECT_EQ(test::waits_for_the_mock(), before + 3);
}

// The defaults, from a start so near that they go through every phase.
TEST(OffCpu, ATrainingStepWaitsForTheDeviceOnlyAFewTimes) {
  const Generator generator({.features = 24, .atoms = {40, 24}, .sparsity = {1, 2}, .samples = 2048}, 0);
  std::vector<int64_t> waits;
  const auto count = [&, before = int64_t{0}](const Progress& progress) mutable {
    const int64_t since = test::waits_for_the_mock() - std::exchange(before, test::waits_for_the_mock());
    if (progress.summary.steps > 0) waits.push_back(since);
  };
  const Learnt learnt = learn(generator.source(),
                              {.method = Method::kAutoencoder, .sparsity = {1, 2}, .batch_size = 512, .device = kMock},
                              warm_start(generator.truth(), 40, 0), {.observe = count});
  EXPECT_EQ(learnt.summary.stop(), Stop::kConverged);
  EXPECT_LT(score_recovery(learnt.model, generator.truth()).layers.at(0).worst, 1e-5);
  EXPECT_THAT(waits, testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each(testing::Le(10))));
  EXPECT_LE(at::tensor(waits).median().item<int64_t>(), 8);
}

TEST(OffCpu, NegativeNumbersAreRefusedThereToo) {
  const Dictionaries layers{test::unit_atoms(30, 12, 0).to(kMock)};
  const at::Tensor signals = gaussian({6, 12}, 1).to(kMock);
  EXPECT_THAT([&] { return unroll(signals, layers, {}, at::tensor({-0.1}).to(kMock)); }, refuses("lambda", "negative"));
  Unroll numbers = Unroll::of({}, layers);
  numbers.thresholds = -numbers.thresholds;
  EXPECT_THAT([&] { return numbers.run(signals, layers); }, refuses("thresholds", "negative"));
}

TEST(OffCpu, TheAutoencoderAgreesWithTheFusedOp) {
  expect_the_same_off_cpu(SparseAutoencoder(SparseAutoencoderOptions{
      .decoder = {.features = 12, .atoms = {30, 20}, .inner_sparsity = {2}, .nonnegative_inner = true},
      .encoder = {.iterations = 30, .lambda_start = 0.2, .lambda_decay = 0.8, .tolerance = 0.1},
      .learn_lambda = true}));
}

TEST(OffCpu, ALoadedModelAgreesWithItselfOnTheCpu) {
  const Preprocessing steps = Preprocessing::fit(
      {.remove_mean = true, .centre = true, .whiten = true, .normalise = true}, gaussian({100, 12}, 2));
  for (const Coder coder : {Coder::kOmp, Coder::kUnrolled}) {
    const EncoderOptions encoder{.coder = coder, .omp = {.sparsity = 3}, .unrolled = {.iterations = 10}};
    expect_the_same_off_cpu(SparseModel(SavedModel{{{test::unit_atoms(30, 12, 0)}, encoder}, steps}));

    const Model moved{{test::unit_atoms(30, 12, 0).to(kMock)}, encoder};
    const at::Tensor signals = gaussian({6, 12}, 1);
    EXPECT_THAT(Encoder(moved).encode(signals.to(kMock)).to_dense(),
                TensorNear(Encoder({{moved.dictionaries[0].cpu()}, encoder}).encode(signals).to_dense(), 1e-10));
  }
}

// One atom starts along a feature that no signal has, so that reseeding takes part too.
TEST(OffCpu, TheAutoencoderLearnsWhatItDoesOnTheCpu) {
  const Generator generator({.features = 16, .atoms = {24, 18}, .sparsity = {2, 2}, .samples = 600}, 0);
  const at::Tensor signals = at::pad(generator.source().all(), {0, 1});
  Dictionaries start = warm_start(generator.truth(), 10, 0);
  start[1] = at::pad(start[1], {0, 1});
  start[1][0].copy_(at::eye(17)[16]);
  start[0][0].copy_(at::eye(18)[0]);
  LearnOptions options{.method = Method::kAutoencoder,
                       .sparsity = {2, 2},
                       .batch_size = 300,
                       .limits = {.steps = 12},
                       .dtype = Precision::kFloat64,
                       .autoencoder = {.unroll = 12, .penalty = true, .learn_lambda = true}};
  const Model expected = learn(signals, options, start).model;
  options.device = kMock;
  const Model actual = learn(signals.to(kMock), options, start).model;
  for (const int l : {0, 1}) EXPECT_THAT(actual.dictionaries[l], TensorNear(expected.dictionaries[l], 1e-6));

  options.autoencoder.backend = Backend::kFused;
  EXPECT_THAT([&] { return learn(signals, options, start); }, refuses("fused", "CPU"));
  options.method = Method::kAltMinForward;
  options.batch_size.reset();
  options.autoencoder = {};
  EXPECT_THAT([&] { return learn(signals, options, start); }, refuses("runs on the CPU"));
}

}  // namespace
}  // namespace ds2p::internal
