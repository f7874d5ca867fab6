#include <fstream>
#include <string>

#include <ds2p/core/random.h>
#include <ds2p/data/rows/survey.h>
#include <ds2p/data/safetensors.h>
#include <ds2p/io/arrays/npy.h>
#include <ds2p/io/arrays/npz.h>
#include <ds2p/io/inputs.h>
#include <ds2p/io/results/codes_file.h>

#include "support/errors.h"
#include "support/files.h"
#include "support/program.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using namespace std::string_literals;
using test::gaussian;
using test::refuses;
using test::tensor_eq;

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
    EXPECT_THAT(open_samples(scratch.put("a.npy", npy_file(fields, values))).rows.all(), tensor_eq(expected)) << fields;
  }
}

TEST(Npy, RefusesWhatIsNotAMatrixOfNumbers) {
  const test::Scratch scratch;
  const auto opening = [&](const std::string& contents) {
    return [path = scratch.put("a.npy", contents)] { return open_samples(path); };
  };
  EXPECT_THAT(opening("1,2,3\n4,5,6\n7,8,9\n"), refuses("not a .npy file"));
  EXPECT_THAT(opening(npy_file("'descr': '<c8', 'fortran_order': False, 'shape': (1, 1)", "12345678")), refuses("<c8"));
  EXPECT_THAT(opening(npy_file("'descr': '|u1', 'fortran_order': False, 'shape': (3,)", "123")), refuses("reshape"));
  EXPECT_THAT(opening(npy_file("'descr': '<f8', 'fortran_order': False, 'shape': (99999999999, 99999999999)", "")),
              refuses("cut short"));
}

TEST(Npy, DamageIsRefusedOrHarmless) {
  const std::string whole = npy_header(at::kDouble, {3, 2}) + std::string(48, '\1');
  Random random(0, "damage");
  for (int trial = 0; trial < 300; ++trial) {
    std::string changed = whole;
    changed[random.below(70)] = "09-,()' \xff"[random.below(9)];
    try {
      EXPECT_LE(locate_npy(at::from_blob(changed.data(), {std::ssize(changed)}, at::kByte), "damaged").read().numel(),
                6);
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
  EXPECT_THAT(open_samples(scratch / "d").rows.rows(picked), tensor_eq(rows.index({picked})));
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

TEST(CodesFile, CodesTooLargeForMemoryJoinAndSurviveAFile) {
  const test::Scratch scratch;
  const at::Tensor dense = at::hardshrink(gaussian({40'000, 20}, 1), 0.5);
  CodesSpool spool;
  for (const at::Tensor& part : dense.split(7001)) {
    spool.append(SparseCodes::from_dense(part));
    spool.append("means", part.select(1, 3));
  }
  write_codes(scratch / "c.npz", spool.finish());
  const CodesFile file = read_codes(scratch / "c.npz");
  EXPECT_THAT(file.codes.to_dense(), tensor_eq(dense));
  EXPECT_THAT(file.extras.at("means"), tensor_eq(dense.select(1, 3)));
  EXPECT_THAT(open_samples(scratch / "c.npz").rows.slice(5, 9), tensor_eq(dense.slice(0, 5, 9)));
}

TEST(CodesFile, UnsortedRepeatedAndZeroEntriesAreAddedUp) {
  const test::Scratch scratch;
  write_codes(scratch / "c.npz",
              {{at::tensor({0L, 4L}), at::tensor({2, 0, 2, 1}), at::tensor({1.0, 5.0, 3.0, 0.0}), 3}});
  const SparseCodes codes = read_codes(scratch / "c.npz").codes;
  EXPECT_THAT(codes.indices, tensor_eq(at::tensor({0, 2})));
  EXPECT_THAT(codes.values, tensor_eq(at::tensor({5.0, 4.0})));
}

TEST(Inputs, OneOfSeveralArraysIsChosenByName) {
  // numpy.savez_compressed of 0 … 23 as big-endian int32 in Fortran order, and of its negative as float16.
  const std::string npz = test::shipped("tests/io/samples/arrays.npz");
  const at::Tensor counted = at::arange(24).view({4, 6});
  const test::Scratch scratch;
  const std::string tensors = scratch / "a:b.safetensors";
  write_safetensors(tensors, {{{"up", counted.to(at::kUInt16)}, {"down", counted.neg().to(at::kBFloat16)}}, {}});
  for (const std::string& file : {npz, tensors}) {
    EXPECT_THAT(open_samples(file + ":up").rows.all(), tensor_eq(counted));
    EXPECT_THAT(open_samples(file + ":down").rows.all(), tensor_eq(-counted));
    EXPECT_THAT([&] { return open_samples(file); }, refuses("2 arrays (down and up)", file + ":down"));
    EXPECT_THAT([&] { return open_samples(file + ":left"); }, refuses("no array \"left\""));
  }
  write_npz(scratch / "one.npz", {{"atoms", counted}});
  EXPECT_THAT(open_model(scratch / "one.npz").model.dictionaries.front(), tensor_eq(counted));
  EXPECT_THAT(open_model(tensors + ":up").model.dictionaries.front(), tensor_eq(counted));
}

TEST(Inputs, JsonThatWouldBeSlowToParseIsRefused) {
  std::string objects = "[";
  for (int i = 0; i < 5000; ++i) objects += "{},";
  EXPECT_THAT([&] { return parse_json(objects, "a.json"); }, refuses("a.json", "4096 objects"));
}

TEST(Inputs, RowsAreLeftOutWithoutAListOfTheOthers) {
  const at::Tensor rows = gaussian({200, 2}, 0);
  for (const double level : {-1.0, 0.0, 1.5}) {
    const at::Tensor dropped = rows.select(1, 0) > level;
    EXPECT_THAT(without_rows(rows, dropped.nonzero().squeeze(1)).all(), tensor_eq(rows.index({dropped.logical_not()})));
  }
}

}  // namespace
}  // namespace ds2p::internal
