#include <ds2p/data/model_file.h>

#include <string>

#include <ds2p/core/random.h>
#include <ds2p/data/patches.h>
#include <ds2p/data/safetensors.h>

#include "support/errors.h"
#include "support/files.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;
using test::refuses;
using test::tensor_eq;
using test::TensorNear;

const PreprocessingOptions kEveryStep{
    .patch = 3, .remove_mean = true, .centre = true, .whiten = true, .normalise = true};

at::Tensor correlated_signals() { return gaussian({700, 9}, 0).mm(gaussian({9, 9}, 1)) + 5; }

TEST(Preprocessing, WhiteningEvensOutTheEigenvaluesAboveItsFloor) {
  const at::Tensor signals = correlated_signals();
  const at::Tensor centred = signals - signals.mean(0);
  const at::Tensor before = at::linalg_eigvalsh(centred.t().mm(centred) / 700);
  const at::Tensor white = Preprocessing::fit({.centre = true, .whiten = true}, signals).apply(signals).signals;
  EXPECT_THAT(at::linalg_eigvalsh(white.t().mm(white) / 700),
              TensorNear(before / (before + before.mean() / 10), 1e-10));
}

TEST(Patches, TilesGiveBackAnImageOfAnySize) {
  const at::Tensor image = gaussian({10, 7, 3}, 0);
  const at::Tensor tiles = tile_image(image, 4);
  EXPECT_THAT(tiles[2], tensor_eq(image.slice(0, 4, 8).slice(1, 0, 4).flatten()));
  EXPECT_THAT(untile_image(tiles, 4, 10, 7), tensor_eq(image));
}

TEST(Patches, AskingForTooManyGivesEachPlaceOnce) {
  const at::Tensor corners = sample_patches(at::arange(12).view({3, 4, 1}), 2, 100, Random(0, "")).all().select(1, 0);
  EXPECT_THAT(std::get<0>(corners.sort()), tensor_eq(at::tensor({0, 1, 2, 4, 5, 6})));
}

TEST(ModelFile, KeepsTheDictionariesTheEncoderAndThePreprocessing) {
  const test::Scratch scratch;
  const at::Tensor signals = correlated_signals();
  const SavedModel saved{{{gaussian({7, 5}, 2, at::kFloat), gaussian({5, 9}, 3, at::kFloat)},
                          EncoderOptions{.coder = Coder::kLasso, .lasso = {.lambda = 0.1 + 0.2}},
                          {{1, 1}, {2, 3}}},
                         Preprocessing::fit(kEveryStep, signals)};
  save_model(scratch / "model.safetensors", saved);
  const SavedModel loaded = load_model(scratch / "model.safetensors");

  for (const int l : {0, 1}) EXPECT_THAT(loaded.model.dictionaries[l], tensor_eq(saved.model.dictionaries[l]));
  EXPECT_EQ(loaded.model.encoder.value_or(EncoderOptions{}).lasso.lambda, 0.1 + 0.2);
  EXPECT_EQ(loaded.model.spans, saved.model.spans);
  const Prepared prepared = preprocessing_of(loaded.model).apply(signals);
  EXPECT_THAT(prepared.signals, tensor_eq(preprocessing_of(saved.model).apply(signals).signals));
  EXPECT_THAT(preprocessing_of(loaded.model).undo(prepared), TensorNear(signals, 1e-13));
}

TEST(ModelFile, OpensBareTensorsLaidOutByTheSpecification) {
  const test::Scratch scratch;
  const std::string header = R"({"dictionary.1":{"dtype":"F16","shape":[1,2],"data_offsets":[0,4]}})";
  const std::string length{static_cast<char>(header.size()), 0, 0, 0, 0, 0, 0, 0};
  const Model model = load_model(scratch.put("bare", length + header + std::string("\x00\x3c\x00\xc0", 4))).model;
  EXPECT_THAT(model.dictionaries.front(), tensor_eq(at::tensor({1.0, -2.0}).unsqueeze(0)));
  EXPECT_EQ(model.encoder, std::nullopt);
}

TEST(ModelFile, RefusesWhatIsNotAModel) {
  const test::Scratch scratch;
  const auto loading = [&](const Safetensors& file) {
    write_safetensors(scratch / "m", file);
    return [&] { return load_model(scratch / "m"); };
  };
  const at::Tensor atoms = gaussian({3, 2}, 0);
  EXPECT_THAT(loading({{{"weights", atoms}}, {}}), refuses("no tensor dictionary.1"));
  EXPECT_THAT(loading({{{"dictionary.1", atoms}, {"dictionary.3", atoms}}, {}}), refuses("no tensor dictionary.2"));
  EXPECT_THAT(loading({{{"dictionary.1", atoms}, {"dictionary.2", atoms}}, {}}), refuses("2 columns", "3 atoms"));
  EXPECT_THAT(loading({{{"dictionary.1", atoms / 0}}, {}}), refuses("row 0, column 0"));
  EXPECT_THAT(loading({{{"dictionary.1", atoms}}, {{"ds2p.format_version", "12"}}}), refuses("version 12", "upgrade"));
}

TEST(ModelFile, DamageIsRefusedOrHarmless) {
  const test::Scratch scratch;
  save_model(scratch / "m", {{{gaussian({3, 2}, 0)}, EncoderOptions{}}});
  const std::string whole = test::contents_of(scratch / "m");
  Random random(0, "damage");
  for (int trial = 0; trial < 100; ++trial) {
    const std::string cut = whole.substr(0, random.below(std::ssize(whole)));
    EXPECT_THROW(std::ignore = load_model(scratch.put("cut", cut)), InputError);
    std::string changed = whole;
    changed[random.below(std::ssize(whole))] = "09-,\"[}\xff"[random.below(8)];
    try {
      EXPECT_EQ(load_model(scratch.put("changed", changed)).model.features(), 2);
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("changed"));
    }
  }
}

}  // namespace
}  // namespace ds2p::internal
