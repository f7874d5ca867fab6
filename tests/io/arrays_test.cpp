#include <string>

#include <ds2p/core/random.h>
#include <ds2p/io/codes_file.h>
#include <ds2p/io/image.h>
#include <ds2p/io/inputs.h>
#include <ds2p/io/npy.h>

#include "support/errors.h"
#include "support/files.h"
#include "support/tensors.h"

namespace ds2p {
namespace {

using namespace std::string_literals;
using test::gaussian;
using test::refuses;
using test::tensor_eq;
using test::TensorNear;

std::string npy_file(const std::string& fields, const std::string& values) {
  const std::string header = "{" + fields + "}\n";
  return "\x93NUMPY\x01\x00"s + static_cast<char>(header.size()) + '\0' + header + values;
}

TEST(Npy, EveryLayoutGivesTheSameValues) {
  const test::Scratch scratch;
  const at::Tensor expected = at::arange(1, 7).view({2, 3});
  for (const auto& [fields, values] : std::vector<std::pair<std::string, std::string>>{
           {"'descr': '|u1', 'fortran_order': False, 'shape': (2, 3), ", "\1\2\3\4\5\6"},
           {"'shape':(2,3),'fortran_order':True,'descr':'|i1'", "\1\4\2\5\3\6"},
           {"'descr': '>u2', 'fortran_order': False, 'shape': (2L, 3L)", "\0\1\0\2\0\3\0\4\0\5\0\6"s},
           {"'descr': '<f2', 'fortran_order': False, 'shape': (2, 1, 3)", "\0\x3c\0\x40\0\x42\0\x44\0\x45\0\x46"s},
           {"'descr': '>f2', 'fortran_order': True, 'shape': (2, 3, 1)", "\x3c\0\x44\0\x40\0\x45\0\x42\0\x46\0"s}}) {
    EXPECT_THAT(open_npy(scratch.put("a.npy", npy_file(fields, values))).all(), tensor_eq(expected)) << fields;
  }
}

TEST(Npy, RefusesWhatIsNotAMatrixOfNumbers) {
  const test::Scratch scratch;
  const auto opening = [&](const std::string& contents) {
    return [path = scratch.put("a.npy", contents)] { return open_npy(path); };
  };
  EXPECT_THAT(opening("1,2,3\n4,5,6\n7,8,9\n"), refuses("not a .npy file"));
  EXPECT_THAT(opening(npy_file("'descr': '<c8', 'fortran_order': False, 'shape': (1, 1)", "12345678")), refuses("<c8"));
  EXPECT_THAT(opening(npy_file("'descr': '|u1', 'fortran_order': False, 'shape': (3,)", "123")), refuses("reshape"));
  EXPECT_THAT(opening(npy_file("'descr': '<f8', 'fortran_order': False, 'shape': (99999999999, 99999999999)", "")),
              refuses("cut short"));
}

TEST(Npy, DamageIsRefusedOrHarmless) {
  const std::string whole = npy_bytes(gaussian({3, 2}, 0));
  Random random(0, "damage");
  for (int trial = 0; trial < 300; ++trial) {
    std::string changed = whole;
    changed[random.below(70)] = "09-,()' \xff"[random.below(9)];
    try {
      EXPECT_LE(parse_npy(at::from_blob(changed.data(), {std::ssize(changed)}, at::kByte), "damaged").numel(), 6);
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("damaged"));
    }
  }
}

TEST(Inputs, AFolderOfArraysIsReadEndToEnd) {
  const test::Scratch scratch;
  const at::Tensor rows = gaussian({9, 4}, 0, at::kFloat);
  write_npy(scratch / "d/b.NPY", rows.slice(0, 5), at::kDouble);
  write_npy(scratch / "d/a.npy", rows.slice(0, 0, 5), at::kFloat);
  scratch.put("d/._a.npy", "left by a system");
  const at::Tensor picked = at::tensor({8L, 0L, 5L, 4L});
  EXPECT_THAT(open_arrays(scratch / "d").rows(picked), tensor_eq(rows.index({picked})));
}

TEST(CodesFile, BothFormatsGiveBackTheCodes) {
  const test::Scratch scratch;
  const at::Tensor dense = at::hardshrink(gaussian({300, 7}, 0, at::kFloat), 1.5);
  for (const char* name : {"c.npz", "c.npy"}) {
    write_codes(scratch / name, {SparseCodes::from_dense(dense), {{"means", dense.select(1, 0)}}});
    EXPECT_THAT(read_codes(scratch / name).codes.to_dense(), tensor_eq(dense));
  }
  EXPECT_THAT(read_codes(scratch / "c.npz").extras.at("means"), tensor_eq(dense.select(1, 0)));
}

TEST(CodesFile, RefusesIndicesOutsideTheShapeAndDamage) {
  const test::Scratch scratch;
  write_codes(scratch / "c.npz", {{at::tensor({0L, 1L}), at::tensor({7}), at::tensor({1.0}), 7}});
  EXPECT_THAT([&] { return read_codes(scratch / "c.npz"); }, refuses("c.npz", "outside its shape"));
  const std::string whole = test::contents_of(scratch / "c.npz");
  EXPECT_THAT([&] { return read_codes(scratch.put("d.npz", whole.substr(0, 200))); }, refuses("cut short"));
}

TEST(Image, SurvivesAFileAndTurnsGrey) {
  const test::Scratch scratch;
  const at::Tensor grey = at::arange(0, 240, 4, at::kFloat).view({6, 10, 1}) / 255;
  write_image(scratch / "a.png", grey.expand({6, 10, 3}));
  EXPECT_THAT(read_image(scratch / "a.png", true), tensor_eq(grey.expand({6, 10, 3})));
  EXPECT_THAT(read_image(scratch / "a.png", false), TensorNear(grey, 0.005));
  EXPECT_THAT(
      [&] { return read_image(scratch.put("b.png", test::contents_of(scratch / "a.png").substr(0, 60)), false); },
      refuses("b.png"));
}

}  // namespace
}  // namespace ds2p
