#include <ds2p/kernels/unroll.h>

#include <ostream>
#include <vector>

#include <torch/csrc/autograd/autograd.h>

#include <ds2p/core/layers.h>
#include <ds2p/core/linalg/rows.h>

#include "support/errors.h"
#include "support/simd_targets.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;
using test::tensor_eq;
using test::TensorNear;

struct Case {
  const char* name;
  std::vector<int64_t> widths;  // Each layer's atoms, then the features. None is a multiple of a vector.
  int64_t inner_sparsity;       // 0 for dense inner layers.
  UnrollOptions options;
  int64_t samples = 13;
};

void PrintTo(const Case& tested, std::ostream* stream) { *stream << tested.name; }

// The signals, λ, then the dictionaries.
std::vector<at::Tensor> inputs_of(const Case& tested, at::ScalarType dtype) {
  const size_t depth = tested.widths.size() - 1;
  Dictionaries dictionaries;
  for (size_t l = 0; l < depth; ++l) {
    const at::Tensor atoms = gaussian({tested.widths[l], tested.widths[l + 1]}, l);
    dictionaries.push_back(Layer{atoms, l + 1 < depth ? tested.inner_sparsity : 0, false}.projected());
  }
  const at::Tensor codes = keep_largest(gaussian({tested.samples, tested.widths.front()}, 10), 3);
  const at::Tensor noise = 0.02 * gaussian({tested.samples, tested.widths.back()}, 11);
  std::vector<at::Tensor> inputs{codes.mm(product(dictionaries)) + noise,
                                 at::tensor(lambda_by_layer(tested.options.lambda, depth))};
  inputs.insert(inputs.end(), dictionaries.begin(), dictionaries.end());
  for (at::Tensor& input : inputs) input = input.to(dtype).requires_grad_();
  return inputs;
}

std::vector<at::Tensor> codes_of(const std::vector<at::Tensor>& inputs, UnrollOptions options, Backend backend) {
  options.backend = backend;
  return unroll(inputs[0], at::TensorList(inputs).slice(2), options, inputs[1]);
}

at::Tensor loss_of(const std::vector<at::Tensor>& codes) {
  at::Tensor loss = at::zeros({}, codes.front().options());
  for (const at::Tensor& layer : codes) loss = loss + (layer * gaussian(layer.sizes(), 12, layer.scalar_type())).sum();
  return loss;
}

// Every layer's codes, then the gradient of every input.
std::vector<at::Tensor> results(const Case& tested, Backend backend, at::ScalarType dtype = at::kDouble) {
  const std::vector<at::Tensor> inputs = inputs_of(tested, dtype);
  std::vector<at::Tensor> all = codes_of(inputs, tested.options, backend);
  for (const at::Tensor& gradient : torch::autograd::grad({loss_of(all)}, inputs)) all.push_back(gradient);
  return all;
}

class FusedUnroll : public testing::TestWithParam<Case> {};

TEST_P(FusedUnroll, ValuesAndGradientsMatchAutogradThroughTheReference) {
  const std::vector<at::Tensor> expected = results(GetParam(), Backend::kReference);
  test::for_each_simd_target([&] {
    const std::vector<at::Tensor> actual = results(GetParam(), Backend::kFused);
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_GT(expected[i].count_nonzero().item<int64_t>(), 0) << "result " << i;
      EXPECT_THAT(actual[i], TensorNear(expected[i], 1e-10)) << "result " << i;
    }
  });
}

// Every step, threshold and momentum is another number, and a leaf.
Unroll learnable(UnrollOptions options, at::TensorList dictionaries) {
  options.cascade = false;
  Unroll numbers = Unroll::of(options, dictionaries);
  uint64_t seed = 30;
  for (at::Tensor* table : {&numbers.steps, &numbers.thresholds, &numbers.momenta})
    *table = (*table * (1 - 0.05 * gaussian(table->sizes(), seed++).abs())).requires_grad_();
  return numbers;
}

TEST_P(FusedUnroll, LearntStepsThresholdsAndMomentaGetTheGradientsOfTheReference) {
  const std::vector<at::Tensor> inputs = inputs_of(GetParam(), at::kDouble);
  const at::TensorList dictionaries = at::TensorList(inputs).slice(2);
  Unroll numbers = learnable(GetParam().options, dictionaries);
  const auto gradients = [&](Backend backend) {
    numbers.backend = backend;
    // The last momentum moves no code, and a single iteration has no other.
    const at::Tensor loss = loss_of(numbers.run(inputs[0], dictionaries)) + numbers.momenta[-1];
    return torch::autograd::grad({loss}, {numbers.steps, numbers.thresholds, numbers.momenta, inputs.back()});
  };
  const std::vector<at::Tensor> expected = gradients(Backend::kReference);
  test::for_each_simd_target([&] {
    const std::vector<at::Tensor> actual = gradients(Backend::kFused);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_THAT(actual[i], TensorNear(expected[i], 1e-9)) << "gradient " << i;
  });
}

TEST_P(FusedUnroll, Float32StaysNearTheFloat64Reference) {
  Case tested = GetParam();
  const std::vector<at::Tensor> inputs = inputs_of(tested, at::kDouble);
  tested.options.step_sizes = step_sizes(at::TensorList(inputs).slice(2), tested.options.step_sizes);
  const std::vector<at::Tensor> expected = results(tested, Backend::kReference);
  test::for_each_simd_target([&] {
    const std::vector<at::Tensor> actual = results(tested, Backend::kFused, at::kFloat);
    const size_t depth = GetParam().widths.size() - 1;
    for (size_t i = 0; i < depth; ++i) EXPECT_THAT(actual[i], TensorNear(expected[i], 1e-3)) << "layer " << i;
    // Rounding may flip an entry that lies on a threshold. That makes one sample's gradient jump, but not the others'.
    const at::Tensor by_sample = (actual[depth] - expected[depth]).norm(2, 1) / expected[depth].norm(2, 1);
    EXPECT_LT(by_sample.nanmedian().item<double>(), 1e-3);
    for (size_t i = depth; i < expected.size(); ++i)
      EXPECT_THAT(actual[i], TensorNear(expected[i], 0.15)) << "result " << i;
  });
}

TEST_P(FusedUnroll, GivesTheSameBitsAtAnyThreadCount) {
  const auto run = [] { return results(GetParam(), Backend::kFused, at::kFloat); };
  const std::vector<at::Tensor> alone = test::with_threads(1, run);
  const std::vector<at::Tensor> shared = test::with_threads(3, run);
  for (size_t i = 0; i < alone.size(); ++i) EXPECT_THAT(shared[i], tensor_eq(alone[i])) << "result " << i;
}

INSTANTIATE_TEST_SUITE_P(
    Shapes, FusedUnroll,
    testing::Values(
        Case{"OneLayerInGramForm", {37, 19}, 0, {.iterations = 40}},
        Case{"OneWideLayer", {203, 23}, 0, {.iterations = 150, .lambda = {0.4}}},
        Case{"OneStep", {37, 19}, 0, {.iterations = 1, .step_sizes = {1}, .nonnegative = Nonnegative::kCodes}, 101},
        Case{"TwoDenseLayers", {101, 43, 21}, 0, {.iterations = 90, .lambda = {0.3}}},
        Case{"SparseInnerLayer", {131, 43, 21}, 3, {.iterations = 90, .lambda = {0.1, 0.03}}},
        Case{"WideSparseAtoms", {131, 103, 21}, 10, {.iterations = 30}},
        Case{"ThreeLayers", {139, 67, 35, 19}, 2, {.iterations = 70}},
        Case{"ThreeDenseLayers", {51, 37, 35, 11}, 0, {.iterations = 25}},
        Case{"DenseCodes", {51, 37, 19}, 0, {.iterations = 14, .lambda = {1e-4}}, 59},
        Case{"OneSample", {131, 43, 21}, 3, {.iterations = 30}, 1},
        Case{"ManySamples", {53, 31, 13}, 2, {.iterations = 13}, 421},
        Case{"GradientFadesAway", {37, 19}, 0, {.iterations = 900, .lambda = {0.3}, .momentum = 0.6}},
        Case{"Ista", {131, 43, 21}, 3, {.iterations = 30, .momentum = 0}},
        Case{"FallingLambda",
             {131, 43, 21},
             3,
             {.iterations = 160, .lambda = {0.03}, .lambda_start = 1, .momentum = 0.9}},
        Case{"Nonnegative", {131, 43, 21}, 3, {.iterations = 50, .nonnegative = Nonnegative::kAll}},
        Case{"Cascade", {131, 43, 21}, 3, {.iterations = 30, .cascade = true}},
        Case{"EarlyExit", {131, 43, 21}, 3, {.iterations = 400, .momentum = 0.9, .tolerance = 0.05}},
        Case{"TruncatedGradient", {131, 43, 21}, 3, {.iterations = 60, .gradient_steps = 17}},
        Case{"EarlyExitThenTruncatedGradient",
             {131, 43, 21},
             3,
             {.iterations = 400, .momentum = 0.9, .tolerance = 0.05, .gradient_steps = 9}}),
    testing::PrintToStringParamName());

TEST(FusedUnrollGradient, MatchesFiniteDifferences) {
  // The step sizes are given, because differentiation treats them as constants.
  const Case tested{"", {53, 31, 13}, 2, {.iterations = 40, .step_sizes = {0.15}}};
  const std::vector<at::Tensor> inputs = inputs_of(tested, at::kDouble);
  const auto gradients = torch::autograd::grad({loss_of(codes_of(inputs, tested.options, Backend::kFused))}, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const at::Tensor direction = gaussian(inputs[i].sizes(), 20 + i);
    const auto loss_at = [&](double distance) {
      std::vector<at::Tensor> moved = inputs;
      moved[i] = inputs[i] + distance * direction;
      return loss_of(codes_of(moved, tested.options, Backend::kFused)).item<double>();
    };
    const double slope = (loss_at(1e-8) - loss_at(-1e-8)) / 2e-8;
    EXPECT_NEAR((gradients[i] * direction).sum().item<double>(), slope, 1e-5 * std::abs(slope)) << "input " << i;
  }
}

TEST(FusedUnrollGradient, OfTheStepsAndMomentaMatchesFiniteDifferences) {
  const std::vector<at::Tensor> inputs = inputs_of({"", {53, 31, 13}, 2, {}}, at::kDouble);
  const at::TensorList dictionaries = at::TensorList(inputs).slice(2);
  const Unroll numbers = learnable({.iterations = 40, .backend = Backend::kFused}, dictionaries);
  for (at::Tensor Unroll::* table : {&Unroll::steps, &Unroll::momenta}) {
    const at::Tensor direction = gaussian((numbers.*table).sizes(), 20);
    const auto loss_at = [&](double distance) {
      Unroll moved = numbers;
      moved.*table = numbers.*table + distance * direction;
      return loss_of(moved.run(inputs[0], dictionaries));
    };
    const auto slope = (loss_at(1e-8) - loss_at(-1e-8)).item<double>() / 2e-8;
    const at::Tensor gradient = torch::autograd::grad({loss_at(0)}, {numbers.*table}).front();
    ASSERT_GT(std::abs(slope), 0.01);
    EXPECT_NEAR((gradient * direction).sum().item<double>(), slope, 1e-5 * std::abs(slope));
  }
}

TEST(Unroll, RefusesNumbersThatTheRecurrenceCannotTake) {
  const at::Tensor atoms = test::unit_atoms(7, 5, 0);
  const auto with = [&](at::Tensor Unroll::* table, const at::Tensor& values) {
    return [=] {
      Unroll numbers = Unroll::of({.iterations = 3}, atoms);
      numbers.*table = values;
      return numbers.run(gaussian({2, 5}, 1), atoms);
    };
  };
  EXPECT_THAT(with(&Unroll::steps, at::ones({2, 1})), test::refuses("[3 iterations, 1 layers]"));
  EXPECT_THAT(with(&Unroll::steps, at::zeros({3, 1})), test::refuses("steps must be above 0"));
  EXPECT_THAT(with(&Unroll::thresholds, -at::ones({3, 1})), test::refuses("thresholds must not be negative"));
  EXPECT_THAT(with(&Unroll::momenta, {}), test::refuses("momenta"));
}

TEST(FusedUnrollGradient, RefusesASecondDerivativeRatherThanDropIt) {
  const Case tested{"", {37, 19}, 0, {.iterations = 5}};
  const std::vector<at::Tensor> inputs = inputs_of(tested, at::kDouble);
  const at::Tensor loss = loss_of(codes_of(inputs, tested.options, Backend::kFused));
  EXPECT_THAT([&] { return torch::autograd::grad({loss}, inputs, {}, true, /*create_graph=*/true); },
              testing::ThrowsMessage<std::exception>(testing::HasSubstr("reference backend")));
}

TEST(FusedUnrollValues, NanSpreadsToItsOwnSampleAlone) {
  const Case tested{"", {131, 43, 21}, 3, {.iterations = 20}};
  std::vector<at::Tensor> inputs = inputs_of(tested, at::kDouble);
  const at::Tensor clean = codes_of(inputs, tested.options, Backend::kFused).front();
  inputs[0] = inputs[0].detach().clone();
  inputs[0][0][4] = NAN;
  const at::Tensor codes = codes_of(inputs, tested.options, Backend::kFused).front();
  EXPECT_TRUE(codes[0].isnan().any().item<bool>());
  EXPECT_THAT(codes.slice(0, 1), tensor_eq(clean.slice(0, 1)));
}

}  // namespace
}  // namespace ds2p::internal
