#include <ds2p/models/autoencoder.h>

#include <sstream>

#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>
#include <torch/serialize.h>

#include <ds2p/algorithms/coders.h>
#include <ds2p/kernels/unroll.h>

#include "support/errors.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;
using test::refuses;
using test::tensor_eq;
using test::TensorNear;
using test::unit_atoms;

SparseAutoencoder small_autoencoder(bool learn_lambda = false) {
  return SparseAutoencoder(
      SparseAutoencoderOptions{.decoder = {.features = 10, .atoms = {30, 20}, .inner_sparsity = {2}},
                               .encoder = {.iterations = 20},
                               .learn_lambda = learn_lambda});
}

TEST(Unroll, OneLayerConvergesToTheExactLasso) {
  const at::Tensor atoms = unit_atoms(30, 12, 0);
  const at::Tensor signals = gaussian({6, 12}, 1);
  for (const bool nonnegative : {false, true}) {
    const at::Tensor exact = lasso(atoms, signals, {.lambda = 0.4, .nonnegative = nonnegative}).to_dense();
    for (const double momentum : {0.0, 1.0}) {
      const UnrollOptions options{.iterations = 20000,
                                  .lambda = {0.4},
                                  .momentum = momentum,
                                  .nonnegative = nonnegative ? Nonnegative::kCodes : Nonnegative::kNone};
      EXPECT_THAT(unroll(signals, atoms, options).front(), TensorNear(exact, 1e-7));
    }
  }
}

// With an inner layer that permutes, the two penalties add up to one lasso.
TEST(Unroll, TwoLayersApproachTheMinimiserAsTheOuterStepShrinks) {
  const Dictionaries stack{-at::eye(20, at::kDouble).roll(3, 0), unit_atoms(20, 12, 0)};
  const at::Tensor signals = gaussian({6, 12}, 1);
  const at::Tensor exact = lasso(product(stack), signals, {.lambda = 0.3 + 0.2}).to_dense();
  EXPECT_THAT(unroll(signals, stack, {.iterations = 20000, .lambda = {0.3, 0.2}, .step_sizes = {0.5, 0.01}}).front(),
              TensorNear(exact, 1e-6));
}

TEST(Unroll, TwoLayersLowerTheirObjectiveAsTheOuterStepShrinks) {
  const Dictionaries stack{Layer{gaussian({30, 20}, 0), 3, false}.projected(), unit_atoms(20, 12, 1)};
  const at::Tensor signals = gaussian({6, 12}, 2);
  const auto objective = [&](double outer_step) {
    const at::Tensor codes =
        unroll(signals, stack,
               {.iterations = 50000, .lambda = {0.2, 0.2}, .momentum = 0.5, .step_sizes = {0.1, outer_step}})
            .front();
    const at::Tensor hidden = codes.mm(stack[0]);
    return ((signals - hidden.mm(stack[1])).square().sum() / 2 + 0.2 * (codes.abs().sum() + hidden.abs().sum()))
        .item<double>();
  };
  const double limit = objective(0.005);
  EXPECT_GT(objective(0.05), limit);
  EXPECT_LT(objective(0.05) - limit, (objective(0.2) - limit) / 2);
}

TEST(Unroll, OneCascadeStepIsADeepReluNetwork) {
  const Dictionaries stack{unit_atoms(30, 20, 0), unit_atoms(20, 12, 1)};
  const at::Tensor signals = gaussian({6, 12}, 2);
  const auto codes = unroll(
      signals, stack,
      {.iterations = 1, .lambda = {0.3, 0.1}, .step_sizes = {1}, .nonnegative = Nonnegative::kAll, .cascade = true});
  const at::Tensor hidden = at::relu(signals.mm(stack[1].t()) - 0.1);
  EXPECT_THAT(codes[1], TensorNear(hidden, 1e-14));
  EXPECT_THAT(codes[0], TensorNear(at::relu(hidden.mm(stack[0].t()) - 0.3), 1e-14));
}

TEST(Unroll, AnEarlyExitStaysNearTheFullResult) {
  const at::Tensor atoms = unit_atoms(30, 12, 0);
  const at::Tensor signals = gaussian({6, 12}, 1);
  const at::Tensor full = unroll(signals, atoms, {.iterations = 5000, .lambda = {0.4}}).front();
  const at::Tensor early = unroll(signals, atoms, {.iterations = 5000, .lambda = {0.4}, .tolerance = 1e-4}).front();
  EXPECT_THAT(early, testing::AllOf(TensorNear(full, 1e-2), testing::Not(TensorNear(full, 1e-7))));
}

TEST(Unroll, DetachedCodesCarryNoGradient) {
  const at::Tensor atoms = unit_atoms(30, 12, 0).requires_grad_();
  for (const Backend backend : {Backend::kFused, Backend::kReference}) {
    EXPECT_FALSE(
        unroll(gaussian({6, 12}, 1), atoms, {.gradient_steps = 0, .backend = backend}).front().requires_grad());
  }
}

TEST(Unroll, RefusesArgumentsThatDoNotFit) {
  const at::Tensor atoms = unit_atoms(30, 12, 0);
  const at::Tensor signals = gaussian({6, 12}, 1);
  EXPECT_THAT([&] { return unroll(signals.t(), atoms, {}); }, refuses("12 features"));
  EXPECT_THAT([&] { return unroll(signals.to(at::kFloat), atoms, {}); }, refuses("Float", "Double"));
  EXPECT_THAT([&] { return unroll(signals, atoms, {.lambda = {1, 2}}); }, refuses("lambda has 2 values"));
  EXPECT_THAT([&] { return unroll(signals, atoms, {.iterations = 0}); }, refuses("iterations"));
}

TEST(SparseAutoencoder, TakesAnyLeadingAxesAndEmptyBatches) {
  SparseAutoencoder model = small_autoencoder();
  const at::Tensor signals = gaussian({10, 3, 4}, 0, at::kFloat).permute({2, 1, 0});
  EXPECT_THAT(model(signals).flatten(0, 1), TensorNear(model(signals.reshape({12, 10})), 1e-5));
  const at::Tensor none = model(at::empty({0, 10}));
  EXPECT_THAT(none.sizes(), testing::ElementsAre(0, 10));
  none.sum().backward();
  EXPECT_EQ(model->decoder->dictionaries[0].grad().count_nonzero().item<int64_t>(), 0);
}

TEST(SparseAutoencoder, AClonesWeightsAreItsOwnAndStillTied) {
  SparseAutoencoder model = small_autoencoder();
  const at::Tensor signals = gaussian({5, 10}, 0, at::kFloat);
  const at::Tensor before = model->encode(signals);
  const auto copy = std::dynamic_pointer_cast<SparseAutoencoderImpl>(model->clone());
  ASSERT_EQ(copy->parameters().size(), 2U);
  copy->parameters().back().detach().neg_();
  EXPECT_THAT(copy->encode(signals), TensorNear(-before, 1e-5));
  EXPECT_THAT(model->encode(signals), tensor_eq(before));

  std::stringstream stream;
  torch::save(SparseAutoencoder(copy), stream);
  torch::load(model, stream);
  EXPECT_THAT(model->encode(signals), tensor_eq(copy->encode(signals)));
}

TEST(SparseAutoencoder, TrainsInsideALargerNetwork) {
  at::manual_seed(0);
  SparseAutoencoder model = small_autoencoder(/*learn_lambda=*/true);
  torch::nn::Sequential network(torch::nn::Linear(10, 10), model);
  torch::optim::Adam adam(network->parameters(), 0.02);
  const at::Tensor signals = gaussian({64, 10}, 0, at::kFloat);
  std::vector<double> losses;
  for (int step = 0; step < 60; ++step) {
    adam.zero_grad();
    const at::Tensor loss = at::mse_loss(network->forward(signals), signals);
    loss.backward();
    adam.step();
    model->decoder->project();
    losses.push_back(loss.item<double>());
  }
  EXPECT_LT(losses.back(), losses.front() / 5);
  for (const at::Tensor& parameter : network->parameters()) EXPECT_GT(parameter.grad().norm().item<double>(), 0);
  const at::Tensor inner = model->decoder->dictionaries.front();
  EXPECT_THAT(inner.ne(0).sum(1), tensor_eq(at::full({30}, 2)));
  EXPECT_THAT(inner.norm(2, 1), TensorNear(at::ones({30}), 1e-6));
}

}  // namespace
}  // namespace ds2p::internal
