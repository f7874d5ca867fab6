#include <set>
#include <string>

#include <ds2p/data/patches.h>
#include <ds2p/io/inputs.h>

#include "support/errors.h"
#include "support/images.h"
#include "support/program.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;
using test::refuses;
using test::tensor_eq;
using test::TensorNear;

std::string sample(const std::string& name) { return test::shipped("tests/io/samples/" + name); }

TEST(Image, FilesOfOtherProgramsGiveTheirPixels) {
  const at::Tensor grey = at::arange(0, 240, 10).view({4, 6, 1});
  const at::Tensor colour = at::cat({grey, 255 - grey, grey / 2}, 2);
  EXPECT_THAT(test::open_image(sample("colour.bmp")).pixels, tensor_eq(colour));
  EXPECT_THAT(test::open_image(sample("grey.bmp")).pixels, tensor_eq(grey));
  EXPECT_THAT(test::open_image(sample("palette.png")).pixels, tensor_eq(colour));
  EXPECT_THAT(test::open_image(sample("palette.png")).alpha, tensor_eq(grey));
  EXPECT_THAT(test::open_image(sample("grey16.png")).pixels, tensor_eq(grey * 257));
  for (const char* name : {"grey.bmp", "grey16.png", "grey16.tif", "rotated.jpg"}) {
    EXPECT_THAT(without_colour(test::open_image(sample(name))).shades(), TensorNear(grey / 255, 0.005)) << name;
  }
}

TEST(Image, DepthAndAlphaSurviveEveryFormatThatHoldsThem) {
  const test::Scratch scratch;
  for (const auto& [name, depth] : {std::pair("a.png", at::kByte),
                                    {"a.png", at::kUInt16},
                                    {"a.TIF", at::kUInt16},
                                    {"a.tif", at::kFloat},
                                    {"a.tif", at::kShort},
                                    {"a.npy", at::kDouble}}) {
    for (const int64_t channels : {1, 3}) {
      const Image image{to_depth(gaussian({5, 7, channels}, 0) * 500, depth),
                        to_depth(gaussian({5, 7, 1}, 1) * 500, depth)};
      EXPECT_EQ(lost_in(name, {&image, 1}), std::nullopt);
      test::save_image(scratch / name, image);
      const Image back = test::open_image(scratch / name);
      EXPECT_EQ(back.pixels.scalar_type(), depth) << name;
      EXPECT_THAT(back.pixels, tensor_eq(image.pixels)) << name << depth;
      EXPECT_THAT(back.alpha, tensor_eq(image.alpha)) << name << depth;
    }
  }
  for (const char* name : {"a.bmp", "a.webp"}) {
    test::save_image(scratch / name, test::open_image(sample("palette.png")));
    EXPECT_THAT(test::open_image(scratch / name).pixels, tensor_eq(test::open_image(sample("colour.bmp")).pixels))
        << name;
  }
  EXPECT_EQ(lost_in("a.jpg", open_image_file(sample("palette.png")).pages), "alpha");
  EXPECT_EQ(lost_in("a.bmp", open_image_file(sample("grey16.png")).pages), "16-bit integers");
}

TEST(Image, FilesThatAreCutShortAreRefused) {
  const test::Scratch scratch;
  for (const std::string name : {"a.png", "a.jpg", "a.tif", "a.bmp", "a.webp"}) {
    test::save_image(scratch / name, {to_depth(gaussian({64, 64, 3}, 0) * 50 + 128, at::kByte)});
    const std::string whole = test::contents_of(scratch / name);
    EXPECT_THAT([&] { return test::open_image(scratch.put(name, whole.substr(0, whole.size() / 2))); }, refuses(name));
  }
  std::string boastful = test::contents_of(sample("rotated.jpg"));
  boastful.replace(boastful.find("\xFF\xC0") + 5, 4, "0000");
  EXPECT_THAT([&] { return test::open_image(scratch.put("b.jpg", boastful)); }, refuses("claims 12336 × 12336 pixels"));
}

TEST(Patches, AreWindowsOfTheImageFromDifferentPlaces) {
  const at::Tensor image = at::arange(20 * 13 * 3, at::kFloat).view({20, 13, 3});
  for (const int64_t count : {7, 100, 1000}) {
    const at::Tensor patches = sample_patches(image, 4, count, Random(0, "patches")).all();
    std::set<int64_t> corners;
    for (const at::Tensor& patch : patches.unbind()) {
      const int64_t corner = *corners.insert(patch[0].item<int64_t>() / 3).first;
      EXPECT_THAT(patch, tensor_eq(image.narrow(0, corner / 13, 4).narrow(1, corner % 13, 4).flatten()));
    }
    EXPECT_EQ(std::ssize(corners), std::min<int64_t>(count, 170));
  }
}

TEST(Patches, AFolderGivesEachImageItsShare) {
  const test::Scratch scratch;
  // The first is kept whole, and of the second only the patches are.
  test::save_image(scratch / "d/a.png", {at::full({12, 12, 1}, 51, at::kByte)});
  test::save_image(scratch / "d/b.png", {at::full({90, 90, 1}, 255, at::kByte)});
  scratch.put("d/labels.csv", "a.png,cat\n");
  const at::Tensor expected = at::cat({at::full({50, 9}, 0.2), at::ones({50, 9})});
  EXPECT_THAT(open_patches(scratch / "d", 3, false, 100, 0).rows.all(), TensorNear(expected, 1e-6));
}

}  // namespace
}  // namespace ds2p::internal
