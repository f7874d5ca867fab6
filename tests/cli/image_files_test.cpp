// Every page, band and tag of an image goes through a command, or a message says what did not.
#include <ds2p/io/inputs.h>

#include "support/damage.h"
#include "support/images.h"
#include "support/tensors.h"
#include "support/tiffs.h"
#include "support/workspace.h"

namespace ds2p::internal {
namespace {

using namespace std::string_literals;
using test::gaussian;
using test::open_image;
using test::save_image;
using test::tensor_eq;
using test::write_plain_tiff;
using testing::HasSubstr;

class ImageFiles : public test::Workspace {
 protected:
  ImageFiles() { write_npy("eye.npy", at::eye(16, at::kDouble)); }

  // [pages, 24, 20, channels], smooth, between 60 and 200, and different in each page and channel.
  static at::Tensor scene(int64_t pages, int64_t channels) {
    const at::Tensor phases = at::arange(pages * channels, at::kDouble).view({pages, 1, 1, channels});
    return 130 +
           70 * (at::arange(24).view({24, 1, 1}) / 9.0 + phases).sin() * (at::arange(20).view({20, 1}) / 11.0).cos();
  }
  static at::Tensor noisy(const at::Tensor& clean) { return clean + 10 * gaussian(clean.sizes(), 0); }

  static at::Tensor pages_of(const std::string& path) {
    std::vector<at::Tensor> pages;
    for (const Image& page : open_image_file(path).pages) pages.push_back(page.pixels);
    return at::stack(pages);
  }

  static void round_trip(const std::string& in, const std::string& out) {
    succeeds("encode eye.npy " + in + " --sparsity 16 --out c.npz");
    succeeds("decode eye.npy c.npz --out " + out);
  }

  // libtiff needs to be told of a tag before it writes it.
  static void set_tag(TIFF* file, uint32_t number, TIFFDataType type, uint32_t count, const void* data) {
    const TIFFFieldInfo info{number, TIFF_VARIABLE2,           TIFF_VARIABLE2, type, FIELD_CUSTOM, 1,
                             1,      const_cast<char*>("test")};
    if (TIFFFindField(file, number, TIFF_ANY) == nullptr) TIFFMergeFieldInfo(file, &info, 1);
    if (TIFFFieldPassCount(TIFFFindField(file, number, TIFF_ANY)) == 0) {
      TIFFSetField(file, number, data);
    } else {
      TIFFSetField(file, number, count, data);
    }
  }
};

TEST_F(ImageFiles, EveryPageAndBandIsDenoised) {
  for (const auto& [pages, bands] : {std::pair(3, 1), {1, 2}, {1, 4}, {2, 5}}) {
    const at::Tensor clean = scene(pages, bands);
    write_plain_tiff("in.tif", noisy(clean).to(at::kFloat), /*tiled=*/bands == 4);
    succeeds("denoise in.tif --fast --out out.tif");
    EXPECT_LT((pages_of("out.tif") - clean).square().mean({1, 2}).sqrt().max().item<double>(), 6)
        << pages << ' ' << bands;
    is_refused("denoise in.tif --out out.png", pages > 1 ? "pages" : "bands");
  }
  EXPECT_THAT(ds2p("train --data in.tif --patch 4 --atoms 4 --steps 1 --out a").messages,
              HasSubstr("2 pages; each band by itself"));
  EXPECT_THAT(open_samples("in.tif", {.feature_axes = 1}).rows.all(), tensor_eq(pages_of("in.tif").flatten(0, 2)));
}

TEST_F(ImageFiles, EveryTypeComesBackFromItsCodes) {
  for (const at::ScalarType depth : {at::kShort, at::kUInt16, at::kInt, at::kDouble}) {
    const at::Tensor pages = (scene(2, 2).round() - (depth == at::kUInt16 ? 0 : 100)).to(depth);
    write_plain_tiff("in.tif", pages);
    round_trip("in.tif", "out.tif");
    EXPECT_EQ(pages_of("out.tif").scalar_type(), depth);
    EXPECT_THAT(pages_of("out.tif"), tensor_eq(pages));
  }
}

TEST_F(ImageFiles, CodesOfTheLastReleaseStillDecode) {
  succeeds("decode " + test::fixture("version-2/images/atoms.npy") + ' ' + test::fixture("version-2/images/codes.npz") +
           " --out back");
  for (const char* name : {"grey16.png", "grey.bmp"})
    EXPECT_THAT(open_image("back/"s + name).pixels,
                tensor_eq(open_image(test::shipped("tests/io/samples/"s + name)).pixels));
}

TEST_F(ImageFiles, NoDataIsAMask) {
  const at::Tensor clean = scene(1, 1);
  const at::Tensor gaps = gaussian(clean.sizes(), 1) > 1.3;
  write_plain_tiff("in.tif", noisy(clean).masked_fill(gaps, -9999).to(at::kFloat), false,
                   [](TIFF* file) { set_tag(file, 42113, TIFF_ASCII, 6, "-9999"); });
  succeeds("denoise in.tif --out out.tif");
  EXPECT_THAT(open_image("out.tif").missing(), tensor_eq(gaps[0]));
  EXPECT_LT((pages_of("out.tif") - clean).masked_fill(gaps, 0).square().mean().sqrt().item<double>(), 6);
  succeeds("inpaint out.tif --out full.tif");
  EXPECT_LT((pages_of("full.tif") - clean).abs().max().item<double>(), 25);
  round_trip("in.tif", "back.tif");
  EXPECT_THAT(pages_of("back.tif"), tensor_eq(pages_of("in.tif")));
  EXPECT_GE(open_patches("in.tif", 3, false, 500, 0).rows.all().min().item<double>(), 0);
}

TEST_F(ImageFiles, ResolutionAndMapTagsAreKeptOrNamed) {
  write_plain_tiff("in.tif", scene(1, 1).to(at::kByte), false, [](TIFF* file) {
    constexpr std::array kScale{30.0, 30.0, 0.0};
    set_tag(file, 33550, TIFF_DOUBLE, 3, kScale.data());
    TIFFSetField(file, TIFFTAG_XRESOLUTION, 20000.0);
    TIFFSetField(file, TIFFTAG_YRESOLUTION, 10000.0);
    TIFFSetField(file, TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER);
  });
  succeeds("denoise in.tif --fast --out out.tif");
  ASSERT_EQ(open_image("out.tif").tags.tiff.size(), 1);
  EXPECT_EQ(open_image("out.tif").tags.tiff[0].bytes, open_image("in.tif").tags.tiff.at(0).bytes);
  EXPECT_THAT(ds2p("denoise in.tif --fast --out out.png").messages, HasSubstr("does not keep the map tags"));
  for (const char* name : {"out.tif", "out.png"})
    EXPECT_THAT(open_image(name).tags.resolution,
                testing::Optional(testing::FieldsAre(20000, 10000, RESUNIT_CENTIMETER)));
  EXPECT_THAT(ds2p("encode eye.npy in.tif --sparsity 1 --out c.npz").messages,
              HasSubstr("do not keep the map tags and resolution"));
}

TEST_F(ImageFiles, GammaFramesAndTheDepthOfCmykAreKept) {
  const std::string gamma = "\0\0\0\4gAMA\0\1\x86\xa0\x31\xe8\x96\x5f"s;
  save_image("in.png", {scene(1, 1)[0].to(at::kByte)});
  write_file("in.png", test::contents_of("in.png").insert(33, gamma));
  succeeds("denoise in.png --fast --out out.png");
  EXPECT_THAT(test::contents_of("out.png"), HasSubstr(gamma));

  const at::Tensor frames = scene(2, 3).to(at::kByte);
  save_image_file("in.webp", std::array{Image{.pixels = frames[0], .tags = {.delay = 40}},
                                        Image{.pixels = frames[1], .tags = {.delay = 70}}});
  succeeds("denoise in.webp --sigma 0 --out out.webp");
  EXPECT_THAT(pages_of("out.webp"), tensor_eq(frames));
  EXPECT_EQ(open_image_file("out.webp").pages.at(1).tags.delay, 70);

  write_plain_tiff("in.tif", (scene(1, 4) * 100).to(at::kUInt16), false,
                   [](TIFF* file) { TIFFSetField(file, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_SEPARATED); });
  EXPECT_THAT(ds2p("denoise in.tif --fast --out out.tif").messages, HasSubstr("CMYK"));
  EXPECT_EQ(pages_of("out.tif").scalar_type(), at::kUInt16);
}

TEST_F(ImageFiles, ATiffIsTurnedUpright) {
  const at::Tensor stored = scene(1, 1).to(at::kByte) + at::arange(20, at::kByte).view({20, 1});
  for (const auto& [orientation, turns] :
       {std::pair(ORIENTATION_RIGHTTOP, -1), {ORIENTATION_BOTRIGHT, 2}, {ORIENTATION_LEFTBOT, 1}}) {
    write_plain_tiff("in.tif", stored, false,
                     [tag = orientation](TIFF* file) { TIFFSetField(file, TIFFTAG_ORIENTATION, tag); });
    EXPECT_THAT(open_image("in.tif").pixels, tensor_eq(stored[0].rot90(turns)));
  }
}

TEST_F(ImageFiles, AMaskMayBeATransparentLayerOrAJpeg) {
  save_image("in.png", {scene(1, 1)[0].to(at::kByte)});
  const at::Tensor stroke = at::zeros({24, 20, 1}, at::kByte);
  stroke.slice(0, 9, 12).slice(1, 3, 13).fill_(255);
  save_image("black.png", {at::zeros_like(stroke), stroke});
  save_image("white.png", {at::full_like(stroke, 255), stroke});
  save_image("lossy.jpg", {stroke});
  for (const std::string mask : {"black.png", "white.png", "lossy.jpg"})
    EXPECT_THAT(ds2p("inpaint in.png --out out.png --mask " + mask).messages, HasSubstr("30 of 480 pixels filled"))
        << mask;
}

TEST_F(ImageFiles, SigmaInOtherUnitsIsPointedOut) {
  save_image("in.png", {noisy(scene(1, 1))[0].to(at::kByte)});
  save_image("in.tif", {noisy(scene(1, 1))[0] / 255});
  EXPECT_THAT(ds2p("denoise in.png --fast --sigma 0.1 --out out.png").messages, HasSubstr("--sigma 25.5"));
  EXPECT_THAT(ds2p("denoise in.tif --fast --sigma 25.5 --out out.tif").messages, HasSubstr("--sigma 0.1"));
  EXPECT_THAT(ds2p("denoise in.png --fast --sigma 10 --out out.png").messages, testing::Not(HasSubstr("--sigma")));
}

TEST_F(ImageFiles, OnlyTheListedFormatsLoad) {
  for (const char* text : {R"(<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>)", "%PDF-1.4\n",
                           "%!PS-Adobe-3.0 EPSF-3.0\n", "GIF89a"}) {
    write_file("in.png", text);
    is_refused("denoise in.png --out out.png", "whatever its name says");
  }
  write_file("in.pgm", "P5\n4 4\n255\n0123456789abcdef");
  write_file("in.ppm", "P3\n1 1\n255\n9 8 7\n");
  EXPECT_THAT(open_image("in.ppm").pixels.flatten(), tensor_eq(at::tensor({9, 8, 7})));
  for (const std::string name : {"my%20dog.bmp", "out.pgm", "a[1].png"}) {
    succeeds("denoise in.pgm --sigma 0 --out " + name);
    EXPECT_EQ(open_image(name).pixels[3][3].item<int>(), 'f');
  }
}

TEST_F(ImageFiles, AJpegThatWasCutAndClosedIsRefused) {
  save_image("in.jpg", {noisy(scene(1, 3)).repeat({1, 4, 4, 1})[0].to(at::kByte)});
  const std::string whole = test::contents_of("in.jpg");
  write_file("in.jpg", whole.substr(0, whole.size() / 2) + "\xFF\xD9");
  is_refused("denoise in.jpg --out out.png", "cut short");
}

TEST_F(ImageFiles, SubfoldersAreWrittenBackAndTheOutputIsNotReadAgain) {
  for (const char* name : {"in/a/1.png", "in/b/1.png"}) save_image(name, {scene(1, 1)[0].to(at::kByte) + name[3] % 2});
  round_trip("in", "back");
  EXPECT_THAT(open_image("back/b/1.png").pixels, tensor_eq(open_image("in/b/1.png").pixels));
  for (int run = 0; run < 2; ++run) succeeds("denoise in --fast --overwrite --out in/clean");
  EXPECT_THAT(names_in("in/clean"), testing::ElementsAre("a", "a/1.png", "b", "b/1.png"));
}

TEST_F(ImageFiles, DamagedCopiesAreRefusedOrHarmless) {
  const at::Tensor pages = noisy(scene(2, 3)).to(at::kByte);
  write_plain_tiff("strips.tif", pages);
  write_plain_tiff("tiles.tif", pages, true);
  save_image_file("own.tif", std::array{Image{pages[0]}, Image{.pixels = pages[1], .no_data = 7}});
  for (const char* name : {"a.png", "a.jpg", "a.ppm", "a.bmp", "a.webp"}) save_image(name, {pages[0]});
  for (const char* name : {"strips.tif", "tiles.tif", "own.tif", "a.png", "a.jpg", "a.ppm", "a.bmp", "a.webp"}) {
    test::expect_damage_is_refused_or_harmless(name, [&] {
      const ImageFile file = open_image_file(name);
      return file.pages.back().pixels;
    });
  }
}

}  // namespace
}  // namespace ds2p::internal
