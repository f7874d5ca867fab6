// OMP, the online update and learning on a GPU, beside the same on the CPU.
#include <ostream>

#include <ds2p/algorithms/alternation/updates.h>
#include <ds2p/algorithms/coders.h>
#include <ds2p/training/encoder.h>

#include "support/errors.h"
#include "support/gpu.h"
#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p {
namespace {

using test::gaussian;
using test::refuses;
using test::tensor_eq;
using test::TensorNear;

struct Greedy {
  const char* name;
  int64_t atoms;
  int64_t features;
  OmpOptions options;
  int64_t samples = 150;
};

void PrintTo(const Greedy& tested, std::ostream* stream) { *stream << tested.name; }

class GpuOmp : public test::OnGpu<testing::TestWithParam<Greedy>> {
 protected:
  // Atoms of many norms, and signals, with a zero one among each.
  static std::pair<at::Tensor, at::Tensor> problem(at::ScalarType dtype) {
    const Greedy& tested = GetParam();
    const at::Tensor atoms =
        (gaussian({tested.atoms, tested.features}, 0) + 0.3) * gaussian({tested.atoms, 1}, 1).exp();
    atoms[3].zero_();
    const at::Tensor signals = gaussian({tested.samples, tested.features}, 2) + 0.5;
    signals[1].zero_();
    return {atoms.to(dtype), signals.to(dtype)};
  }
};

TEST_P(GpuOmp, FindsTheCodesThatTheCpuDoes) {
  const auto [atoms, signals] = problem(at::kDouble);
  const SparseCodes expected = omp(atoms, signals, GetParam().options);
  const SparseCodes actual = omp(atoms.to(device), signals.to(device), GetParam().options);
  ASSERT_GT(expected.mean_nonzeros(), 0.9);
  ASSERT_THAT(actual.offsets, tensor_eq(expected.offsets));
  EXPECT_THAT(actual.indices, tensor_eq(expected.indices));
  EXPECT_THAT(actual.values, TensorNear(expected.values, 1e-9));
}

// Rounding may swap two atoms that are all but tied, so a few codes may differ.
TEST_P(GpuOmp, InFloat32LeavesTheSameResiduals) {
  const auto [atoms, signals] = problem(at::kFloat);
  const Coding expected = code_all(atoms, signals, GetParam().options);
  const Coding actual = code_all(atoms.to(device), signals, GetParam().options);
  EXPECT_THAT(actual.residuals, TensorNear((reconstruct(actual.codes, atoms) - signals).norm(2, 1), 1e-4));
  EXPECT_GT(at::isclose(actual.residuals, expected.residuals, 1e-3, 1e-5).to(at::kDouble).mean().item<double>(), 0.9);
  EXPECT_THAT(code_all(atoms.to(device), signals, GetParam().options).codes.values, tensor_eq(actual.codes.values));
}

INSTANTIATE_TEST_SUITE_P(Shapes, GpuOmp,
                         testing::Values(Greedy{"OneAtom", 37, 19, {.sparsity = 1}},
                                         Greedy{"Few", 203, 23, {.sparsity = 6}},
                                         Greedy{"LongerThanAWarp", 301, 101, {.sparsity = 45}, 30},
                                         Greedy{"EveryAtom", 9, 23, {.sparsity = 9}},
                                         Greedy{"Tolerance", 203, 23, {.sparsity = 20, .tolerance = 2}},
                                         Greedy{"LeastGain", 203, 23, {.sparsity = 20, .min_gain = 0.8}},
                                         Greedy{"Nonnegative", 61, 23, {.sparsity = 15, .nonnegative = true}},
                                         Greedy{"ManyAtoms", 4501, 9, {.sparsity = 3}, 20},
                                         Greedy{"PastSharedMemory", 301, 290, {.sparsity = 180}, 3}),
                         testing::PrintToStringParamName());

class Gpu : public test::OnGpu<> {};

TEST_F(Gpu, OmpEndsAtAnExactFitOfAnyScale) {
  for (const auto& [dtype, scale] : {std::pair(at::kFloat, 1e-25), {at::kFloat, 1e25}, {at::kDouble, 1e200}}) {
    const at::Tensor atoms = test::unit_atoms(150, 64, 0);
    const at::Tensor codes = keep_largest(gaussian({200, 150}, 1), 4) * scale;
    const at::Tensor twice = at::cat({atoms, atoms}).to(device, dtype);
    const at::Tensor found = omp(twice, codes.mm(atoms).to(device, dtype), {.sparsity = 12}).to_dense();
    EXPECT_THAT(found.ne(0).sum(1), tensor_eq(codes.ne(0).sum(1))) << scale;
    EXPECT_THAT(found.view({200, 2, 150}).sum(1), TensorNear(codes, dtype == at::kFloat ? 1e-5 : 1e-13)) << scale;
  }
}

TEST_F(Gpu, OmpTakesNoSignalsAndRefusesWhatItCannotDo) {
  const at::Tensor atoms = test::unit_atoms(30, 12, 0).to(device);
  const at::Tensor signals = gaussian({5, 12}, 1);
  EXPECT_EQ(omp(atoms, signals.slice(0, 0, 0).to(device), {}).rows(), 0);
  EXPECT_THAT([&] { return omp(atoms, signals, {}); }, refuses("signals must be on " + device.str()));
  EXPECT_THAT([&] { return lasso(atoms, signals.to(device), {.lambda = 0.1}); }, refuses("only OMP"));
  EXPECT_THAT([&] { return omp(atoms, signals.to(device), {}, signals > 1); }, refuses("without a mask"));
  signals[2][7] = NAN;
  EXPECT_THAT([&] { return omp(atoms, signals.to(device), {}); }, refuses("row 2, column 7"));
}

TEST_F(Gpu, AnEncoderTakesAMaskBackToTheCpu) {
  const Model model{{test::unit_atoms(30, 12, 0)}, EncoderOptions{.omp = {.sparsity = 3}}};
  const at::Tensor signals = gaussian({5, 12}, 1);
  EXPECT_THAT(Encoder({{model.dictionaries[0].to(device)}, model.encoder}).encode(signals, signals > 1).to_dense(),
              TensorNear(Encoder(model).encode(signals, signals > 1).to_dense(), 1e-10));
}

TEST_F(Gpu, TheOnlineUpdateMovesTheAtomsAsOnTheCpu) {
  // The second has more features than threads, and more than shared memory holds.
  for (const int64_t features : {21, 1100}) {
    const auto updated = [&](c10::Device place) {
      const gpu::OffloadScope offload(place);
      const std::unique_ptr<UpdateStep> update = online_update();
      at::Tensor atoms = test::unit_atoms(150, features, 0);
      for (const int batch : {1, 2, 3}) {
        const at::Tensor signals = gaussian({60, features}, batch);
        const SparseCodes codes =
            SparseCodes::from_dense(at::hardshrink(gaussian({60, 150}, 10 + batch), 2.3).to(place));
        atoms = update->update(atoms, signals, {codes, signals.norm(2, 1) / 10});
        update->forget(at::tensor({7, 80}, at::kLong));
      }
      return atoms;
    };
    const at::Tensor actual = updated(device);
    EXPECT_EQ(actual.device(), device);
    EXPECT_THAT(actual.cpu(), TensorNear(updated(at::kCPU), 1e-10));
    EXPECT_GT(test::relative_gap(actual.cpu(), test::unit_atoms(150, features, 0)), 0.1);
  }
}

// Dense noise is not sparse, so `auto` takes the warm-up, reseeds, and ends in mini-batches.
TEST_F(Gpu, AutoLearnsWhatItDoesOnTheCpuAndResumes) {
  const at::Tensor signals = gaussian({9000, 16}, 0) * at::arange(1, 17, at::kDouble).pow(-1.5);
  for (const auto& atoms : {std::vector<int64_t>{40}, {40, 20}}) {
    LearnOptions options{.atoms = atoms, .limits = {.steps = 3}, .dtype = Precision::kFloat64};
    options.sparsity.assign(atoms.size(), 8);
    const Model expected = learn(signals, options).model;
    options.device = device.str();
    std::vector<Checkpoint> saved;
    const Watch watch{.save = [&](const Checkpoint& state) { saved.push_back(state); }, .seconds_between_saves = 0};
    const Model actual = learn(signals, options, {}, watch).model;
    EXPECT_THAT(actual.dictionaries.back(), TensorNear(expected.dictionaries.back(), 1e-6));
    const Model resumed = learn(signals, options, {}, {.resume = saved.at(saved.size() - 2)}).model;
    EXPECT_THAT(resumed.dictionaries.back(), tensor_eq(actual.dictionaries.back()));
  }
}

class GpuLearner : public test::OnGpu<testing::TestWithParam<Method>> {};

TEST_P(GpuLearner, ComesAsNearTheTruthAsOnTheCpu) {
  const test::Instance instance(test::kShallow);
  LearnOptions options = instance.options(GetParam());
  const auto error = [&] { return instance.error(learn(instance.signals, options, instance.start).model); };
  const double on_cpu = error();
  ASSERT_LT(on_cpu, 0.02);
  options.device = device.str();
  EXPECT_LT(error(), std::max(1.1 * on_cpu, 1e-5));
}

INSTANTIATE_TEST_SUITE_P(Methods, GpuLearner,
                         testing::Values(Method::kAuto, Method::kAutoencoder, Method::kKsvd, Method::kMod),
                         test::method_name);

}  // namespace
}  // namespace ds2p
