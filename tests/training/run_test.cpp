// Training, scoring and judging in memory.
#include <ds2p/training/run.h>

#include <ds2p/training/encoder.h>

#include "support/errors.h"
#include "support/files.h"
#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::refuses;

TEST(Train, RecoversAtomsThroughItsPreprocessingAndSaysSo) {
  const Generator generator(test::kShallow, 0);
  const at::Tensor signals = generator.source().all();
  const ds2p::Run run =
      train(signals, {.atoms = {48}, .sparsity = {2}}, {.preprocessing = {.whiten = true}, .truth = generator.truth()});
  EXPECT_EQ(run.summary.held_out_samples, 120);
  EXPECT_LT(run.summary.layers.at(0).worst, 1e-4);
  EXPECT_EQ(run.summary.verdict.value_or(Diagnosis{}).finding, Finding::kExact);
  EXPECT_GT(run.trace.front().held_out_error, 1e-2);
  EXPECT_LT(run.trace.back().held_out_error, 1e-3);

  const Encoder encoder(run.saved.model);
  const at::Tensor errors = (encoder.decode(encoder.encode(signals)) - signals).norm(2, 1);
  EXPECT_LT(errors.median().item<double>(), 1e-4);
}

TEST(Train, TheTruthChangesTheScoresAndNotTheModel) {
  const Generator generator(test::kShallow, 1);
  const LearnOptions options{.method = Method::kMod, .atoms = {48}, .sparsity = {2}, .limits = {.steps = 3}};
  const ds2p::Run blind = train(generator.source(), options);
  const ds2p::Run scored = train(generator.source(), options, {.truth = generator.truth()});
  EXPECT_THAT(scored.saved.model.dictionaries[0], test::tensor_eq(blind.saved.model.dictionaries[0]));
  EXPECT_EQ(blind.summary.layers.size(), 0);
  EXPECT_EQ(scored.summary.layers.size(), 1);
}

TEST(Train, RefusesASetupThatDoesNotFitTheData) {
  const auto with = [](const RunSetup& setup) {
    return [=] { return train(test::gaussian({40, 6}, 0), {.atoms = {8}, .sparsity = {2}}, setup); };
  };
  EXPECT_THAT(with({.held_out = 40}), refuses("held_out is 40"));
  EXPECT_THAT(with({.held_out = -1}), refuses("held_out must be at least 0"));
  EXPECT_THAT(with({.truth = {test::unit_atoms(8, 5, 0)}}), refuses("the truth has 5"));
  EXPECT_THAT(with({.preprocessing = {.patch = 3}}), refuses("preprocessing.patch"));
}

TEST(Budget, BelongsToTheModelWhateverItsCoder) {
  const test::Scratch scratch;
  const Model learnt = learn(Generator(test::kShallow, 0).source(),
                             {.method = Method::kOnline, .atoms = {48}, .sparsity = {3}, .limits = {.steps = 2}})
                           .model;
  save_model(scratch / "m", {learnt});
  Model loaded = load_model(scratch / "m").model;
  EXPECT_EQ(loaded.encoder.value_or(EncoderOptions{}).coder, Coder::kLasso);
  EXPECT_EQ(loaded.budget, 3);
  loaded.encoder = {.omp = {.sparsity = 7}};
  EXPECT_EQ(diagnose(loaded, Generator(test::kShallow, 0).source()).sparsity, 3);
}

}  // namespace
}  // namespace ds2p::internal
