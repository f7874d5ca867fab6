// A model is the same through every way of using it.
#include <torch/csrc/autograd/forward_grad.h>

#include <ds2p/core/storage/state.h>
#include <ds2p/ds2p.h>
#include <ds2p/training/scoring/model_codes.h>

#include "support/errors.h"
#include "support/files.h"
#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;
using test::refuses;
using test::tensor_eq;
using test::TensorNear;

TEST(WholeModel, EveryWayOfEncodingAppliesThePreprocessing) {
  const test::Scratch scratch;
  const at::Tensor signals = gaussian({50, 6}, 0).mm(gaussian({6, 6}, 1)) + 40;
  for (const PreprocessingOptions& options :
       {PreprocessingOptions{.centre = true, .whiten = true}, {.remove_mean = true, .normalise = true}}) {
    const Preprocessing steps = Preprocessing::fit(options, signals);
    const at::Tensor atoms = test::unit_atoms(12, 6, 2);
    save_model(scratch / "m", {Model{{atoms}, EncoderOptions{.omp = {.sparsity = 6}}}, steps});
    const Model model = load_model(scratch / "m").model;
    const at::Tensor expected = omp(atoms, steps.apply(signals).signals, {.sparsity = 6}).to_dense();
    const Encoder encoder(model);
    const SparseCodes codes = encoder.encode(signals);
    EXPECT_THAT(codes.to_dense(), TensorNear(expected, 1e-8));
    EXPECT_THAT(encode_all(model, signals).codes.to_dense(), TensorNear(expected, 1e-8));
    EXPECT_THAT(load_module(scratch / "m")->encode(signals), TensorNear(expected, 1e-8));
    EXPECT_THAT(
        encoder.decode(SparseCodes::concatenate(std::array{codes.slice(0, 9), codes.select(at::arange(9, 50))})),
        TensorNear(signals, 1e-8));
    if (options.normalise) {
      EXPECT_THAT([&] { return encoder.decode(SparseCodes::from_dense(expected)); }, refuses("mean or norm"));
    }
  }
}

TEST(WholeModel, TheVerdictAppliesThePreprocessing) {
  const test::Instance instance(test::kShallow);
  const at::Tensor offset = 50 * gaussian({instance.signals.size(1)}, 0);
  const SavedModel saved({instance.generator.truth(), EncoderOptions{.omp = {.sparsity = test::kShallow.sparsity[0]}}},
                         {{.centre = true}, offset, {}, {}, {}});
  EXPECT_EQ(diagnose(saved.model, instance.signals + offset).finding, Finding::kExact);
}

SparseAutoencoder with_learnt_lambda(double lambda_start) {
  SparseAutoencoder module(SparseAutoencoderOptions{.decoder = {.features = 10, .atoms = {30, 20}},
                                                    .encoder = {.iterations = 20, .lambda_start = lambda_start},
                                                    .learn_lambda = true});
  module->to(at::kDouble);
  module->encoder->log_gain.data().copy_(at::tensor({-1.0, 0.5}));
  return module;
}

TEST(WholeModel, AnAutoencoderSavesTheLambdaThatItLearnt) {
  const test::Scratch scratch;
  const at::Tensor signals = gaussian({8, 10}, 0);
  for (const double lambda_start : {0.0, 0.2}) {
    const SparseAutoencoder module = with_learnt_lambda(lambda_start);
    save_model(scratch / "m", module->saved());
    ASSERT_GT(module->encode(signals).count_nonzero().item<int64_t>(), 0);
    EXPECT_THAT(load_module(scratch / "m")->encode(signals), TensorNear(module->encode(signals), 1e-12))
        << lambda_start;
  }
}

TEST(WholeModel, AnotherCoderLeavesTheBudgetAlone) {
  const Model model{{test::unit_atoms(12, 6, 0)}, EncoderOptions{.omp = {.sparsity = 3}}};
  const SparseModel module(
      model, SparseModelOptions{.encoder = EncoderOptions{.coder = Coder::kLasso, .lasso = {.lambda = 0.1}}});
  EXPECT_THAT(module->saved().model.sparsity(), testing::ElementsAre(3));
}

TEST(WholeModel, ForwardModeDerivativesAreRightOrRefused) {
  const at::Tensor atoms = test::unit_atoms(12, 6, 0);
  const at::Tensor signals = gaussian({4, 6}, 1);
  const at::Tensor direction = gaussian({4, 6}, 2);
  const auto codes = [&](const at::Tensor& rows) { return unroll(rows, atoms, {.iterations = 9}).front(); };
  const uint64_t level = torch::autograd::ForwardADLevel::get_next_idx();
  const at::Tensor dual = at::_make_dual(signals, direction, static_cast<int64_t>(level));
  EXPECT_THAT(codes(dual)._fw_grad(level),
              TensorNear((codes(signals + 1e-7 * direction) - codes(signals)) / 1e-7, 1e-5));
  const SparseModel frozen(Model{{atoms}, EncoderOptions{.omp = {.sparsity = 3}}});
  EXPECT_THAT([&] { return frozen->encode(dual); }, refuses("forward-mode"));
  torch::autograd::ForwardADLevel::release_idx(level);
}

TEST(WholeModel, ALossThatIsKeptLetsGoOfTheTape) {
  // The tape holds on to the signals, so they show whether it lives.
  bool freed = false;
  const at::Tensor values = gaussian({1, 6}, 1);
  const at::Tensor atoms = test::unit_atoms(30, 6, 0).requires_grad_();
  const at::Tensor loss = unroll(at::from_blob(
                                     values.data_ptr(), {1, 6}, [&](void* /*data*/) { freed = true; }, at::kDouble),
                                 atoms, {.iterations = 9})
                              .front()
                              .sum();
  loss.backward({}, /*retain_graph=*/true);
  EXPECT_FALSE(freed);
  loss.backward();
  EXPECT_TRUE(freed);
}

TEST(WholeModel, ProgressGivesLambdaInTheUnitsOfTheData) {
  std::vector<double> seen;
  const auto observe = [&](const Progress& progress) {
    if (progress.step.measures.contains("lambda")) seen.push_back(progress.step.measures.at("lambda"));
  };
  LearnOptions options{
      .method = Method::kAutoencoder, .atoms = {12}, .sparsity = {2}, .lambda = {30}, .limits = {.steps = 1}};
  options.search = false;
  std::ignore = learn(100 * gaussian({200, 6}, 0), options, {}, {.observe = observe});
  EXPECT_THAT(seen, testing::ElementsAre(testing::DoubleNear(30, 1e-4)));
}

TEST(Resuming, RefusesOtherDataOrOptions) {
  const at::Tensor signals = gaussian({200, 6}, 0);
  LearnOptions options{.method = Method::kMod, .atoms = {12}, .sparsity = {2}, .limits = {.steps = 2}};
  Checkpoint kept;
  std::ignore = learn(signals, options, {}, {.save = [&](const Checkpoint& checkpoint) { kept = checkpoint; }});
  options.limits.steps = 3;
  EXPECT_EQ(learn(signals, options, {}, {.resume = kept}).summary.steps, 3);
  EXPECT_THAT([&] { return learn(signals.flip(0), options, {}, {.resume = kept}); }, refuses("the data or the start"));
  options.sparsity = {3};
  EXPECT_THAT([&] { return learn(signals, options, {}, {.resume = kept}); },
              refuses("sparsity was [2], and is now [3]"));
}

TEST(Resuming, AStreamGoesOnAsIfItHadNeverStopped) {
  const test::Scratch scratch;
  for (const Method method : {Method::kOnline, Method::kAutoencoder, Method::kHebbian, Method::kKsvd}) {
    const LearnOptions options{.method = method, .atoms = {12}, .sparsity = {2}};
    StreamLearner steady(options);
    StreamLearner restarted(options);
    // The first batch is too short to begin with.
    for (const at::Tensor& batch : gaussian({48, 6}, 0).split(8)) {
      save_checkpoint(scratch / "c", {restarted.checkpoint()});
      restarted = StreamLearner(options);
      restarted.resume(load_checkpoint(scratch / "c").stages);
      steady.update(batch);
      restarted.update(batch);
    }
    EXPECT_THAT(restarted.model().dictionaries[0], tensor_eq(steady.model().dictionaries[0])) << name_of(method);
    EXPECT_THAT([&] { StreamLearner({.method = method, .atoms = {13}, .sparsity = {2}}).resume(steady.checkpoint()); },
                refuses("atoms was"));
  }
}

TEST(Resuming, AnOptionThatWasNotSavedKeepsItsDefault) {
  UnrollOptions saved{.iterations = 7, .lambda_decay = 0.5};
  NamedTensors tensors = State::save(saved);
  ASSERT_EQ(tensors.erase("lambda_decay"), 1);
  UnrollOptions restored;
  State::restore(tensors, restored);
  EXPECT_EQ(restored.iterations, 7);
  EXPECT_EQ(restored.lambda_decay, UnrollOptions{}.lambda_decay);
}

}  // namespace
}  // namespace ds2p::internal
