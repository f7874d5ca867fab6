// What a LibTorch programmer expects of any module, asked of each of ours.
#include <functional>
#include <future>
#include <memory>
#include <sstream>
#include <vector>

#include <ATen/autocast_mode.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim.h>
#include <torch/serialize.h>

#include <ds2p/ds2p.h>

#include "support/errors.h"
#include "support/files.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;
using test::refuses;
using test::tensor_eq;
using test::TensorNear;
using test::unit_atoms;
using testing::ElementsAre;
using torch::nn::AnyModule;

constexpr int64_t kWidth = 12;

struct Kind {
  const char* name;
  std::function<AnyModule(int64_t seed)> make;
  const char* input = "signals";
};

void PrintTo(const Kind& kind, std::ostream* stream) { *stream << kind.name; }

Kind autoencoder(const char* name, Output output, Backend backend) {
  return {name, [=](int64_t seed) {
            return AnyModule(SparseAutoencoder(SparseAutoencoderOptions{
                .decoder = {.features = kWidth, .atoms = {30, 20}, .inner_sparsity = {2}, .seed = seed},
                .encoder = {.iterations = 10, .backend = backend},
                .learn_lambda = true,
                .output = output}));
          }};
}

SavedModel whitened_model(const EncoderOptions& encoder, int64_t seed, at::ScalarType dtype) {
  return {{{Layer{gaussian({30, 20}, seed, dtype), 2, false}.projected(), unit_atoms(20, kWidth, seed + 1, dtype)},
           encoder},
          Preprocessing::fit({.remove_mean = true, .centre = true, .whiten = true, .normalise = true},
                             gaussian({100, kWidth}, seed + 2))};
}

Kind loaded(const char* name, const EncoderOptions& encoder) {
  return {name, [=](int64_t seed) { return AnyModule(SparseModel(whitened_model(encoder, seed, at::kFloat))); }};
}

const EncoderOptions kOmp{.coder = Coder::kOmp, .omp = {.sparsity = 3}};
const EncoderOptions kElasticNet{.coder = Coder::kLasso, .lasso = {.lambda = 0.2, .ridge = 0.1}};
const EncoderOptions kRefitted{.coder = Coder::kLasso, .lasso = {.lambda = 0.2, .ridge = 0.1}, .cutoff = 0.1};
const EncoderOptions kThreshold{.coder = Coder::kThreshold, .threshold = {.threshold = 0.4}};
const EncoderOptions kUnrolled{.coder = Coder::kUnrolled, .unrolled = {.iterations = 10, .step_sizes = {0.1}}};

class AnyOfOurModules : public testing::TestWithParam<Kind> {
 protected:
  // The output, then the gradient of each parameter.
  std::vector<at::Tensor> results(const at::Tensor& batch) {
    const at::Tensor output = module.forward(batch);
    std::vector<at::Tensor> all = torch::autograd::grad({output.square().sum()}, module.ptr()->parameters());
    all.insert(all.begin(), output.detach());
    return all;
  }

  AnyModule module = GetParam().make(0);
  at::Tensor input = gaussian({6, kWidth}, 9, at::kFloat);
  at::Tensor expected = module.forward(input).detach();
};

INSTANTIATE_TEST_SUITE_P(Kinds, AnyOfOurModules,
                         testing::Values(Kind{"Decoder",
                                              [](int64_t seed) {
                                                return AnyModule(LinearDecoder(
                                                    DecoderOptions{.features = 9, .atoms = {kWidth, 7}, .seed = seed}));
                                              },
                                              "codes"},
                                         autoencoder("Autoencoder", Output::kReconstruction, Backend::kAuto),
                                         autoencoder("ReferenceCodes", Output::kCodes, Backend::kReference),
                                         loaded("LoadedOmp", kOmp), loaded("LoadedLasso", kElasticNet),
                                         loaded("LoadedUnroll", kUnrolled)),
                         testing::PrintToStringParamName());

TEST_P(AnyOfOurModules, PassesGradientsOnInsideASequentialAndItsClone) {
  torch::nn::Sequential network(torch::nn::Linear(kWidth, kWidth));
  network->push_back(module);
  const at::Tensor output = network->forward(input);
  const auto copy = std::dynamic_pointer_cast<torch::nn::SequentialImpl>(network->clone());
  for (const at::Tensor& parameter : network->parameters()) parameter.detach().zero_();
  for (const at::Tensor& buffer : network->buffers()) buffer.zero_();

  const at::Tensor again = copy->forward(input);
  EXPECT_THAT(again, tensor_eq(output));
  again.square().sum().backward();
  for (const auto& parameter : copy->named_parameters())
    EXPECT_GT(parameter->grad().norm().item<double>(), 0) << parameter.key();
  for (const at::Tensor& parameter : network->parameters()) EXPECT_FALSE(parameter.grad().defined());
}

TEST_P(AnyOfOurModules, ChangesTypeWithToAndKeepsItInAClone) {
  module.ptr()->to(at::kCPU, at::kDouble);
  const at::Tensor wide = module.clone().forward(input.to(at::kDouble));
  EXPECT_EQ(wide.scalar_type(), at::kDouble);
  EXPECT_THAT(wide, TensorNear(expected, 1e-4));

  module.ptr()->to(at::kBFloat16);
  const std::vector<at::Tensor> narrow = results(input.to(at::kBFloat16));
  for (const at::Tensor& result : narrow) EXPECT_EQ(result.scalar_type(), at::kBFloat16);
  EXPECT_LT((narrow.front() - expected).norm(2, 1).median().item<double>(), 0.05 * expected.norm().item<double>());
}

TEST_P(AnyOfOurModules, GivesTheSameValuesInEveryMode) {
  module.ptr()->eval();
  EXPECT_TRUE(module.forward(input).requires_grad());
  EXPECT_THAT(module.forward(input), tensor_eq(expected));
  module.ptr()->train();
  {
    const torch::NoGradGuard no_grad;
    EXPECT_FALSE(module.forward(input).requires_grad());
    EXPECT_THAT(module.forward(input), tensor_eq(expected));
  }
  // Enough rows to reach the other threads, which have modes of their own.
  const at::Tensor many = test::with_threads(3, [&] {
    const c10::InferenceMode inference;
    return GetParam().make(0).forward(input.repeat({400, 1}));
  });
  EXPECT_TRUE(many.is_inference());
  EXPECT_THAT(many, TensorNear(expected.repeat({400, 1}), 1e-4));
}

TEST_P(AnyOfOurModules, KeepsItsPrecisionUnderAutocast) {
  at::autocast::set_autocast_enabled(at::kCPU, true);
  const auto restore = c10::make_scope_exit([] { at::autocast::set_autocast_enabled(at::kCPU, false); });
  EXPECT_THAT(module.forward(input), tensor_eq(expected));
}

TEST_P(AnyOfOurModules, SurvivesTorchSaveAndLoad) {
  AnyModule other = GetParam().make(5);
  ASSERT_THAT(other.forward(input), testing::Not(TensorNear(expected, 0.01)));
  std::stringstream stream;
  torch::save(module.ptr(), stream);
  std::shared_ptr<torch::nn::Module> target = other.ptr();
  torch::load(target, stream);
  EXPECT_THAT(other.forward(input), tensor_eq(expected));
}

TEST_P(AnyOfOurModules, TakesAnyLeadingAxesAndAnyStrides) {
  const int64_t outputs = expected.size(1);
  EXPECT_THAT(module.forward(input[4]), TensorNear(expected[4], 1e-4));
  EXPECT_THAT(module.forward(input.t().contiguous().t()), TensorNear(expected, 1e-4));
  EXPECT_THAT(module.forward(input.view({2, 3, kWidth}).transpose(0, 1)),
              TensorNear(expected.view({2, 3, outputs}).transpose(0, 1), 1e-4));
  EXPECT_THAT(module.forward(input[0].expand({2, 1, 3, kWidth})),
              TensorNear(expected[0].expand({2, 1, 3, outputs}), 1e-4));
}

TEST_P(AnyOfOurModules, TakesAnEmptyBatch) {
  const std::vector<at::Tensor> none = results(at::empty({3, 0, kWidth}));
  EXPECT_THAT(none.front().sizes(), ElementsAre(3, 0, expected.size(1)));
  for (const at::Tensor& result : none) EXPECT_EQ(result.count_nonzero().item<int64_t>(), 0);
}

TEST_P(AnyOfOurModules, LearnsWithAnyOptimiser) {
  const auto expect_progress = [&]<typename Optimiser>(std::type_identity<Optimiser> /*tag*/, double rate) {
    AnyModule learner = module.clone();
    Optimiser optimiser(learner.ptr()->parameters(), rate);
    const at::Tensor target = expected + 0.1 * gaussian(expected.sizes(), 10, at::kFloat);
    const auto loss = [&] {
      optimiser.zero_grad();
      at::Tensor value = at::mse_loss(learner.forward(input), target);
      value.backward();
      return value;
    };
    const auto before = loss().template item<double>();
    for (int step = 0; step < 2; ++step) optimiser.step(loss);
    EXPECT_LT(loss().template item<double>(), 0.999 * before) << c10::demangle_type<Optimiser>();
  };
  expect_progress(std::type_identity<torch::optim::SGD>{}, 0.02);
  expect_progress(std::type_identity<torch::optim::AdamW>{}, 2e-4);
  expect_progress(std::type_identity<torch::optim::RMSprop>{}, 2e-5);
  expect_progress(std::type_identity<torch::optim::LBFGS>{}, 2e-3);
}

TEST_P(AnyOfOurModules, ServesSeveralThreadsAtOnce) {
  std::vector<std::future<std::vector<at::Tensor>>> calls(8);
  for (int seed = 0; seed < 8; ++seed) {
    calls[seed] =
        std::async(std::launch::async, [this, seed] { return results(gaussian({300, kWidth}, seed, at::kFloat)); });
  }
  for (int seed = 0; seed < 8; ++seed) {
    const std::vector<at::Tensor> together = calls[seed].get();
    const std::vector<at::Tensor> alone = results(gaussian({300, kWidth}, seed, at::kFloat));
    for (size_t i = 0; i < alone.size(); ++i) EXPECT_THAT(together[i], TensorNear(alone[i], 1e-5)) << "result " << i;
  }
}

TEST_P(AnyOfOurModules, LeavesTheHostsStateAlone) {
  const at::Generator& generator = at::detail::getDefaultCPUGenerator();
  const at::Tensor random_state = generator.get_state();
  const auto [threads, denormals] = test::with_threads(3, [&] {
    module = GetParam().make(1).clone();
    results(input.repeat({100, 1}));
    // So many that every thread of the pool takes some.
    return std::pair(at::get_num_threads(), (at::full({1 << 18}, 1e-30) * 1e-10).view(at::kInt).ne(0).all());
  });
  EXPECT_EQ(threads, 3);
  EXPECT_TRUE(denormals.item<bool>());
  EXPECT_THAT(generator.get_state(), tensor_eq(random_state));

  const auto restore = c10::make_scope_exit([] { at::Context::setFlushDenormal(false); });
  const bool flushing = at::Context::setFlushDenormal(true);
  results(input);
  EXPECT_EQ((at::full({}, 1e-30) * 1e-10).view(at::kInt).item<int>() == 0, flushing);
}

TEST_P(AnyOfOurModules, NamesTheArgumentThatDoesNotFit) {
  const char* name = GetParam().input;
  EXPECT_THAT([&] { return module.forward(input.t()); }, refuses(name, "12 features", "[12, 6]"));
  EXPECT_THAT([&] { return module.forward(input.to(at::kLong)); }, refuses(name, "Long", "Float"));
  EXPECT_THAT([&] { return module.forward(input.to(at::kMeta)); }, refuses(name, "meta", "cpu"));
  EXPECT_THAT([&] { return module.forward(input.to_sparse()); }, refuses(name, "dense"));
  EXPECT_THAT([&] { return module.forward(at::Tensor()); }, refuses(name));
}

TEST(MlFistaEncoder, HeadsASequentialAndChecksItsLayers) {
  const Dictionaries stack{unit_atoms(30, 20, 0), unit_atoms(20, kWidth, 1)};
  const at::Tensor signals = gaussian({6, kWidth}, 2);
  torch::nn::Sequential network(MlFistaEncoder(MlFistaOptions{.layers = 2}));
  EXPECT_THAT(network->forward<std::vector<at::Tensor>>(signals, stack).front(),
              tensor_eq(unroll(signals, stack, {}).front()));
  EXPECT_THAT([&] { return MlFistaEncoder(MlFistaOptions{})(signals, stack); }, refuses("dictionaries", "not 2"));
  EXPECT_THAT([] { return MlFistaEncoder(MlFistaOptions{.layers = 3, .unroll = {.lambda = {1, 2}}}); },
              refuses("encoder: lambda"));
}

// Large enough that a threaded BLAS would share out the products.
TEST(SparseAutoencoder, GivesTheSameBitsAtAnyThreadCount) {
  const auto run = [] {
    SparseAutoencoder model(SparseAutoencoderOptions{
        .decoder = {.features = 150, .atoms = {700, 300}, .inner_sparsity = {3}}, .encoder = {.iterations = 4}});
    const at::Tensor signals = gaussian({301, 150}, 0, at::kFloat);
    const at::Tensor output = model(signals);
    std::vector<at::Tensor> all = torch::autograd::grad({output}, model->parameters(), {signals});
    all.push_back(output);
    return all;
  };
  const std::vector<at::Tensor> alone = test::with_threads(1, run);
  const std::vector<at::Tensor> shared = test::with_threads(3, run);
  for (size_t i = 0; i < alone.size(); ++i) EXPECT_THAT(shared[i], tensor_eq(alone[i])) << "result " << i;
}

TEST(LinearDecoder, MatchesAutogradThroughMatmulToTheSecondDerivative) {
  LinearDecoder decoder(DecoderOptions{.features = 259, .atoms = {300}});
  decoder->to(at::kDouble);
  const std::vector<at::Tensor> inputs{gaussian({515, 300}, 0).requires_grad_(), decoder->dictionaries.front()};
  const auto derivatives = [&](const at::Tensor& output) {
    std::vector<at::Tensor> all = torch::autograd::grad({output.sin().sum()}, inputs, {}, true, /*create_graph=*/true);
    for (const at::Tensor& second : torch::autograd::grad({all[0].square().sum() + all[1].square().sum()}, inputs))
      all.push_back(second);
    return all;
  };
  const std::vector<at::Tensor> expected = derivatives(inputs[0].matmul(inputs[1]));
  const std::vector<at::Tensor> actual = derivatives(decoder(inputs[0]));
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_THAT(actual[i], TensorNear(expected[i], 1e-12)) << i;
}

TEST(SparseModel, GradientsOfEveryCoderMatchFiniteDifferences) {
  for (const EncoderOptions& encoder : {kOmp, kElasticNet, kRefitted, kThreshold, kUnrolled}) {
    SCOPED_TRACE(name_of(encoder.coder));
    SparseModel model(whitened_model(encoder, 0, at::kDouble), SparseModelOptions{.output = Output::kCodes});
    std::vector<at::Tensor> inputs = model->parameters();
    inputs.push_back(gaussian({6, kWidth}, 9).requires_grad_());
    const auto loss = [&] { return (model(inputs.back()) * gaussian({6, 30}, 10)).sum(); };
    const std::vector<at::Tensor> gradients = torch::autograd::grad({loss()}, inputs);

    const torch::NoGradGuard no_grad;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const at::Tensor direction = gaussian(inputs[i].sizes(), 20 + i);
      const auto loss_after = [&](double distance) {
        inputs[i].add_(direction, distance);
        const auto restore = c10::make_scope_exit([&] { inputs[i].sub_(direction, distance); });
        return loss().item<double>();
      };
      const double slope = (loss_after(1e-7) - loss_after(-1e-7)) / 2e-7;
      ASSERT_GT(std::abs(slope), 0.01);
      EXPECT_NEAR((gradients[i] * direction).sum().item<double>(), slope, 1e-4 * std::abs(slope)) << "input " << i;
    }
  }
}

TEST(SparseModel, RefusesASecondDerivativeThroughASolvedCode) {
  SparseModel model(whitened_model(kOmp, 0, at::kDouble));
  const at::Tensor loss = model(gaussian({6, kWidth}, 9)).square().sum();
  EXPECT_THAT([&] { return torch::autograd::grad({loss}, model->parameters(), {}, {}, /*create_graph=*/true); },
              refuses("no second derivative"));
}

TEST(SparseModel, LoadsTheModelOfEveryLearnerAndSavesItBack) {
  const test::Scratch scratch;
  const at::Tensor signals = gaussian({200, kWidth}, 0, at::kFloat);
  for (size_t index = 0; index < names(Method{}).size(); ++index) {
    const auto method = static_cast<Method>(index);
    SCOPED_TRACE(name_of(method));
    const Model learnt =
        learn(signals, {.method = method, .atoms = {20}, .sparsity = {2}, .limits = {.steps = 2}}).model;
    save_model(scratch / "learnt", {learnt});
    const SparseModel model = load_module(scratch / "learnt");
    const at::Tensor codes = Encoder(learnt).encode(signals).to_dense();
    ASSERT_GT(codes.count_nonzero().item<int64_t>(), 0);
    EXPECT_THAT(model->encode(signals), TensorNear(codes, 1e-5));
    save_model(scratch / "again", model->saved());
    EXPECT_EQ(test::contents_of(scratch / "again"), test::contents_of(scratch / "learnt"));
  }
}

TEST(SparseModel, BareDictionariesNeedACoderAndKeepTheirNorms) {
  const test::Scratch scratch;
  const at::Tensor atoms = 3 * unit_atoms(20, kWidth, 0);
  save_model(scratch / "bare", {{{atoms}}});
  EXPECT_THAT([&] { return load_module(scratch / "bare"); }, refuses("bare", "options.encoder"));
  const SparseModel model = load_module(scratch / "bare", {.encoder = EncoderOptions{.omp = {.sparsity = 1}}});
  EXPECT_THAT(model->encode(2 * atoms), TensorNear(2 * at::eye(20), 1e-12));
}

TEST(SparseModel, ProjectKeepsTheSparsityThatWasLoaded) {
  SparseModel model(whitened_model(kOmp, 0, at::kFloat));
  model->decoder->dictionaries.front().detach().add_(0.01);
  model->decoder->project();
  EXPECT_THAT(model->saved().model.dictionaries.front().ne(0).sum(1), tensor_eq(at::full({30}, 2)));
}

TEST(Learn, GivesTheSameModelWhateverTheHostsModes) {
  const at::Tensor signals = gaussian({600, kWidth}, 0, at::kFloat);
  for (size_t index = 0; index < names(Method{}).size(); ++index) {
    const LearnOptions options{
        .method = static_cast<Method>(index), .atoms = {20}, .sparsity = {2}, .limits = {.steps = 2}};
    SCOPED_TRACE(name_of(options.method));
    const at::Tensor expected = learn(signals, options).model.dictionaries.front();
    const c10::InferenceMode inference;
    EXPECT_THAT(learn(signals.clone(), options).model.dictionaries.front(), tensor_eq(expected));
  }
}

}  // namespace
}  // namespace ds2p::internal
