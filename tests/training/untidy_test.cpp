// Exact recovery from data that is not tidy, and what a run does about an offset.
#include <ds2p/algorithms/alternation/altmin_coding.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/data/preprocessing.h>
#include <ds2p/training/encoder.h>
#include <ds2p/training/run.h>

#include "support/files.h"
#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::Instance;
using test::TensorNear;
using testing::HasSubstr;

const GeneratorOptions kPlain{.features = 48, .atoms = {80}, .sparsity = {3}, .samples = 2500};

GeneratorOptions with(const std::function<void(GeneratorOptions&)>& change) {
  GeneratorOptions shape = kPlain;
  change(shape);
  return shape;
}

GeneratorOptions on_an_offset(double norm, Nonnegative nonnegative = Nonnegative::kCodes) {
  return with(
      [=](GeneratorOptions& shape) { std::tie(shape.offset, shape.nonnegative) = std::pair(norm, nonnegative); });
}

at::Tensor round_trip(const Model& model, const at::Tensor& signals) {
  const Encoder encoder(model);
  return encoder.decode(encoder.encode(signals)).to(at::kDouble);
}

TEST(Untidy, EveryCaseIsRecoveredExactly) {
  const std::map<std::string, GeneratorOptions> cases{
      {"varying", with([](auto& shape) { shape.varying_length = true; })},
      {"zipf", with([](auto& shape) { shape.zipf = 1.5; })},
      {"junk", with([](auto& shape) { shape.junk = 0.05; })},
      {"norms", with([](auto& shape) { shape.norm_decades = 3; })},
      {"uneven",
       {.features = 64,
        .atoms = {240, 60},
        .sparsity = {2, 5},
        .samples = 3000,
        .inner_weights = Law::kUniform,
        .least_inner_sparsity = 2}}};
  for (const auto& [name, shape] : cases) {
    const Instance instance(shape);
    const Model model = learn(instance.signals, instance.options(Method::kAuto)).model;
    EXPECT_LT(instance.error(model), 1e-5) << name;
    EXPECT_EQ(model.preprocessing, nullptr) << name;
  }
}

TEST(Untidy, JunkRowsGetNoLongerCodesThanTheBudgetWhileAtomsAreStillInexact) {
  const Instance instance(with([](auto& shape) { shape.junk = 0.05; }));
  const at::Tensor truth = instance.generator.truth()[0];
  const at::Tensor atoms = unit_rows(truth + 1e-4 * test::gaussian({truth.size(0), truth.size(1)}, 1));
  const int64_t sparsity = kPlain.sparsity[0];
  const auto coder = altmin_coding({sparsity, /*nonnegative=*/false, /*is_mean=*/true}, {}, /*fitted=*/true);
  const Coding coding = coder->code(atoms, instance.signals / instance.signals.square().sum(1).mean().sqrt());
  EXPECT_EQ(coding.codes.offsets.diff().max().item<int64_t>(), sparsity);
}

TEST(Offset, IsLearntExactlyWhetherLongOrShort) {
  for (const GeneratorOptions& shape : {on_an_offset(5), on_an_offset(1000), on_an_offset(0.5, Nonnegative::kNone)}) {
    SCOPED_TRACE(shape.offset);
    const Instance instance(shape);
    const Model model = learn(instance.signals, instance.options(Method::kAuto)).model;
    EXPECT_LT(instance.error(model), 1e-5);
    ASSERT_NE(model.preprocessing, nullptr);
    EXPECT_LT((model.preprocessing->mean - instance.generator.offset()).norm().item<double>(), 1e-4);
  }
}

TEST(Offset, IsNotMadeOfTheMeanOfPositiveAtoms) {
  const Instance instance(on_an_offset(0));
  const at::Tensor atoms = instance.generator.truth()[0] + 0.15;
  const at::Tensor signals = instance.generator.codes(at::arange(kPlain.samples)).to_dense().mm(atoms);
  const Model model = learn(signals, instance.options(Method::kAuto)).model;
  EXPECT_EQ(model.preprocessing, nullptr);
  EXPECT_LT(score_recovery(model, {atoms}).layers[0].worst, 1e-5);
}

TEST(Offset, CanBeRefusedOrAskedOfAnyLearner) {
  const Instance instance(on_an_offset(5));
  LearnOptions options = instance.options(Method::kAuto, {.steps = 2});
  options.offset = false;
  EXPECT_EQ(learn(instance.signals, options).model.preprocessing, nullptr);
  EXPECT_EQ(learn(instance.signals, instance.options(Method::kMod, {.steps = 2})).model.preprocessing, nullptr);
  options = instance.options(Method::kMod);
  options.offset = true;
  EXPECT_EQ(score_recovery(learn(instance.signals, options).model, instance.generator.truth()).layers[0].found, 1);
}

TEST(Offset, JoinsThePreprocessingOfASavedModelAndIsAnnounced) {
  const Instance instance(on_an_offset(5));
  const test::Scratch scratch;
  for (const PreprocessingOptions& steps :
       std::vector<PreprocessingOptions>{{}, {.centre = true}, {.whiten = true}, {.normalise = true}}) {
    const ds2p::Run run = train(instance.signals, instance.options(Method::kAuto), {.preprocessing = steps});
    EXPECT_THAT(run.summary.choices, testing::ElementsAre(HasSubstr("offset")));
    save_model(scratch / "model.safetensors", run.saved);
    const at::Tensor some = instance.signals.slice(0, 0, 200);
    const at::Tensor gaps = (round_trip(load_model(scratch / "model.safetensors").model, some) - some).norm(2, 1);
    // Normalising scales each sample's offset differently.
    EXPECT_LT(gaps.median().item<double>(), steps.normalise ? 0.5 : 1e-4);
  }
}

TEST(Offset, SurvivesAResumedRun) {
  const Instance instance(on_an_offset(5));
  Checkpoint saved;
  std::ignore = learn(instance.signals, instance.options(Method::kAuto, {.steps = 8}), {},
                      {.save = [&](const Checkpoint& state) { saved = state; }});
  const LearnOptions longer = instance.options(Method::kAuto, {.steps = 12});
  const Model resumed = learn(instance.signals, longer, {}, {.resume = saved}).model;
  EXPECT_THAT(preprocessing_of(resumed).mean,
              TensorNear(preprocessing_of(learn(instance.signals, longer).model).mean, 1e-12));
}

// Each of 12 parents has 4 children that exclude one another, and 20 more features stand alone.
TEST(Hierarchy, ChildrenComeOutWithoutTheirParentsAndCodesAreTheTrueFirings) {
  constexpr int64_t kParents = 12;
  const at::Tensor truth = std::get<0>(at::linalg_qr(test::gaussian({128, 80}, 0))).t().contiguous();
  const at::Tensor codes = at::zeros({2500, 80}, at::kDouble);
  auto entries = codes.accessor<double, 2>();
  Random random(0, "firings");
  for (int64_t row = 0; row < codes.size(0); ++row) {
    for (const int64_t parent : random.choose(2, kParents)) {
      entries[row][parent] = 1 + 0.1 * random.normal();
      if (random.uniform() < 0.9) entries[row][kParents + 4 * parent + random.below(4)] = 1 + 0.1 * random.normal();
    }
    entries[row][5 * kParents + random.below(20)] = 1 + 0.1 * random.normal();
  }
  const at::Tensor signals = codes.mm(truth);
  const Model model =
      learn(signals, {.atoms = {80}, .sparsity = {5}, .nonnegative = Nonnegative::kCodes, .offset = false}).model;
  const Recovery found = score_recovery(model, {truth});
  EXPECT_EQ(found.layers[0].found, 1);
  EXPECT_LT(support_error(Encoder(model).encode(signals).to_dense(), codes, found), 0.01);
}

}  // namespace
}  // namespace ds2p::internal
