#include <filesystem>

#include <fmt/ranges.h>

#include <ds2p/io/arrays/npy.h>
#include <ds2p/io/inputs.h>
#include <ds2p/io/results/codes_file.h>
#include <ds2p/io/samples.h>
#include <ds2p/kernels/cpu/simd/target.h>

#include "support/images.h"
#include "support/program.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;
using test::run;
using test::run_well;
using test::tensor_eq;
using test::TensorNear;
using testing::HasSubstr;

class UsersFiles : public testing::Test {
 protected:
  UsersFiles() { test::save_image(scratch / "noisy.png", noisy); }

  [[nodiscard]] double error_of(const std::string& name) const {
    return (test::open_image(scratch / name).pixels.to(at::kFloat) - truth).square().mean().sqrt().item<double>();
  }

  void train_on_patches(std::vector<std::string> flags) const {
    flags.insert(flags.begin(), {"train", "--data", test::shipped("assets/photographs/chelsea.png"), "--method", "ksvd",
                                 "--atoms", "80", "--sparsity", "4", "--steps", "3", "--set", "data.patches=3000",
                                 "--overwrite", "--out", scratch / "run"});
    run_well(flags);
  }

  static void expect_refusal(const std::vector<std::string>& arguments, const std::string& part) {
    const test::Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.messages, HasSubstr(part));
  }

  static constexpr double kSigma = 4000;
  test::Scratch scratch;
  at::Tensor truth =
      test::open_image(test::shipped("assets/photographs/chelsea.png")).shades().slice(0, 100, 150).slice(1, 150, 211) *
      65535;
  Image noisy{to_depth(truth + kSigma * gaussian(truth.sizes(), 0), at::kUInt16),
              to_depth(gaussian({50, 61, 1}, 1) * 20000, at::kUInt16)};
};

TEST_F(UsersFiles, ATableWithAConfigBesideItGivesTheArraysModel) {
  const at::Tensor rows = gaussian({60, 5}, 0);
  write_npy(scratch / "rows.npy", rows);
  std::string table = "\xEF\xBB\xBFMeasurements\r\n\r\n;a;b;c;d;e\r\n";
  for (int64_t row = 0; row < 60; ++row)
    table += fmt::format("{};{}\r\n", row, fmt::join(std::span(rows[row].const_data_ptr<double>(), 5), ";"));
  std::ranges::replace(table, '.', ',');
  scratch.put("d/rows.CSV", table);
  const std::string config =
      scratch.put("d/c.json",
                  "\xEF\xBB\xBF// Mine.\r\n"
                  R"({"data": {"path": "rows.CSV"}, "method": "mod", "atoms": 8, "sparsity": 2})");
  EXPECT_THAT(run({"train", config, "--centre", "--out", scratch / "a"}).messages, HasSubstr("left out the heading"));
  run_well({"train", config, "--centre", "--data", scratch / "rows.npy", "--out", scratch / "b"});
  EXPECT_THAT(open_model(scratch / "a").model.dictionaries[0],
              tensor_eq(open_model(scratch / "b").model.dictionaries[0]));
}

TEST_F(UsersFiles, CentringWhiteningAndNormalisingAreUndone) {
  const at::Tensor rows = gaussian({200, 5}, 0).mm(gaussian({5, 5}, 1)) * 1e3 + 5e4;
  write_npy(scratch / "rows.npy", rows);
  run_well({"train", "--data", scratch / "rows.npy", "--centre", "--whiten", "--normalise", "--method", "mod",
            "--atoms", "8", "--sparsity", "2", "--out", scratch / "run"});
  run_well({"encode", scratch / "run", scratch / "rows.npy", "--sparsity", "5", "--out", scratch / "c.npz"});
  run_well({"decode", scratch / "run", scratch / "c.npz", "--out", scratch / "back.npy"});
  EXPECT_THAT(read_array(scratch / "back.npy").read(), TensorNear(rows, 1e-6));
  expect_refusal(
      {"encode", scratch / "run", scratch / "rows.npy", "--mask", scratch / "rows.npy", "--out", scratch / "c.npz"},
      "whitens");
}

TEST_F(UsersFiles, AFolderOfImagesSurvivesWithDepthAndAlpha) {
  const Image small{to_depth(truth.slice(0, 0, 10) / 257, at::kByte)};
  test::save_image(scratch / "in/a.tif", noisy);
  test::save_image(scratch / "in/b.bmp", small);
  train_on_patches({"--patch", "3", "--colour", "--dtype", "float64"});
  run_well({"encode", scratch / "run", scratch / "in", "--sparsity", "27", "--out", scratch / "c.npz"});
  run_well({"decode", scratch / "run", scratch / "c.npz", "--out", scratch / "out"});
  EXPECT_THAT(test::open_image(scratch / "out/a.tif").pixels, TensorNear(noisy.pixels.to(at::kFloat), 1e-3));
  EXPECT_THAT(test::open_image(scratch / "out/a.tif").alpha, tensor_eq(noisy.alpha));
  EXPECT_THAT(test::open_image(scratch / "out/b.bmp").pixels, tensor_eq(small.pixels));
  expect_refusal({"decode", scratch / "run", scratch / "c.npz", "--out", scratch / "in"}, "--overwrite");
}

TEST_F(UsersFiles, EncodeIgnoresMaskedEntries) {
  const at::Tensor atoms = test::unit_atoms(50, 60, 0);
  const at::Tensor codes = at::eye(50, at::kDouble) + 2 * at::eye(50, at::kDouble).roll(7, 1);
  write_npy(scratch / "atoms.npy", atoms);
  for (const at::Tensor& missing : {gaussian({50, 60}, 1) > 0.8, gaussian({60}, 1) > 0.8}) {
    write_npy(scratch / "mask.npy", missing);
    write_npy(scratch / "rows.npy", codes.mm(atoms).masked_fill(missing, std::nan("")));
    run_well({"encode", scratch / "atoms.npy", scratch / "rows.npy", "--mask", scratch / "mask.npy", "--sparsity", "4",
              "--out", scratch / "c.npy"});
    EXPECT_THAT(read_array(scratch / "c.npy").read(), TensorNear(codes, 1e-12));
  }
  expect_refusal({"encode", scratch / "atoms.npy", scratch / "rows.npy", "--mask", scratch / "c.npy", "--sparsity", "4",
                  "--out", scratch / "d.npy"},
                 "is 50 × 50, but the data is 50 × 60");
}

TEST_F(UsersFiles, DenoiseKeepsSizeDepthAndAlphaWithAnyDictionary) {
  const auto check = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {"denoise", scratch / "noisy.png", "--fast", "--out", scratch / "clean.png"});
    run_well(flags);
    EXPECT_EQ(test::open_image(scratch / "clean.png").pixels.scalar_type(), at::kUInt16);
    EXPECT_THAT(test::open_image(scratch / "clean.png").alpha, tensor_eq(noisy.alpha));
    EXPECT_LT(error_of("clean.png"), 0.5 * kSigma);
  };
  check({});
  train_on_patches({"--whiten"});
  check({"--model", scratch / "run", "--sigma", "4000"});
  train_on_patches({"--patch", "5", "--colour"});
  check({"--model", scratch / "run"});
  expect_refusal({"denoise", scratch / "noisy.png", "--out", scratch / "clean.jpg"}, "cannot hold the 16-bit");
  expect_refusal({"denoise", scratch / "noisy.png", "--out", scratch / "noisy.png"}, "also an input");
  expect_refusal({"denoise", scratch / "noisy.png", "--out", scratch / "noisy.png/a/b.png"}, "cannot go into");
}

TEST_F(UsersFiles, DenoiseKeepsBlackAndWhiteUnderNoiseThatWasClipped) {
  const at::Tensor halves = at::cat({at::full({48, 48, 1}, 5.0), at::full({48, 48, 1}, 250.0)}, 1);
  test::save_image(scratch / "clipped.png", {to_depth(halves + 40 * gaussian(halves.sizes(), 0), at::kByte)});
  run_well({"denoise", scratch / "clipped.png", "--sigma", "40", "--fast", "--out", scratch / "clean.png"});
  const at::Tensor clean = test::open_image(scratch / "clean.png").pixels.to(at::kFloat);
  // The clipped noise's own means are 18.6 and 236.4.
  EXPECT_NEAR(clean.slice(1, 0, 40).mean().item<double>(), 5, 2.5);
  EXPECT_NEAR(clean.slice(1, 56).mean().item<double>(), 250, 2.5);
}

TEST_F(UsersFiles, AnArrayIsNeitherClippedNorRounded) {
  const at::Tensor plane = truth.select(2, 1).to(at::kDouble) / 1e5 - 3;
  write_npy(scratch / "a.npy", plane + 0.04 * gaussian(plane.sizes(), 0));
  run_well({"denoise", scratch / "a.npy", "--sigma", "0.04", "--fast", "--out", scratch / "b.npy"});
  EXPECT_EQ(read_array(scratch / "b.npy").read().scalar_type(), at::kDouble);
  EXPECT_LT((read_array(scratch / "b.npy").read() - plane).square().mean().sqrt().item<double>(), 0.03);
}

TEST_F(UsersFiles, MaskedPixelsOfAnImageAreFilled) {
  const at::Tensor missing = gaussian({50, 61, 1}, 2) > 0.5;
  test::save_image(scratch / "mask.png", {missing.to(at::kByte)});
  const Image damaged{to_depth(truth.masked_fill(missing, 0), at::kUInt16), noisy.alpha};
  test::save_image(scratch / "damaged.tif", damaged);
  run_well({"inpaint", scratch / "damaged.tif", "--mask", scratch / "mask.png", "--out", scratch / "mended.tif"});
  const Image mended = test::open_image(scratch / "mended.tif");
  EXPECT_THAT(mended.pixels.to(at::kFloat).masked_fill(missing, 0), tensor_eq(damaged.pixels));
  EXPECT_THAT(mended.alpha, tensor_eq(noisy.alpha));
  EXPECT_LT(error_of("mended.tif"), 0.1 * error_of("damaged.tif"));

  train_on_patches({"--patch", "5", "--colour"});
  run_well(
      {"encode", scratch / "run", scratch / "damaged.tif", "--mask", scratch / "mask.png", "--out", scratch / "c.npz"});
  run_well({"decode", scratch / "run", scratch / "c.npz", "--out", scratch / "decoded.tif"});
  EXPECT_LT(error_of("decoded.tif"), 0.2 * error_of("damaged.tif"));
  expect_refusal({"inpaint", scratch / "damaged.tif", "--mask", test::shipped("tests/io/samples/grey.bmp"), "--out",
                  scratch / "m.tif"},
                 "has 6 × 4 pixels");
}

TEST(Help, EveryCommandHasExamplesAndTheVersionNamesItsParts) {
  for (const std::string command :
       {"train", "compare", "report", "generate", "encode", "decode", "denoise", "inpaint"}) {
    EXPECT_THAT(run({"--help"}).out, HasSubstr(command));
    EXPECT_THAT(run({command, "--help"}).out, HasSubstr("Examples:\n  ds2p " + command));
  }
  EXPECT_THAT(run({"--version"}).out, testing::AllOf(HasSubstr("LibTorch 2."), HasSubstr(cpu::simd_target())));
}

}  // namespace
}  // namespace ds2p::internal
