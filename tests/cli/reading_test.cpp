// The flags that say where samples are, folders, and what a model remembers of both.
#include <fmt/ranges.h>

#include <ds2p/io/inputs.h>

#include "support/tensors.h"
#include "support/workspace.h"

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;
using test::contents_of;
using test::tensor_eq;
using testing::HasSubstr;

class ReadingFlags : public test::Workspace {
 protected:
  // `before` gives the cells in front of each row.
  static void write_table(const std::string& path, const std::string& heading, const at::Tensor& rows,
                          const std::function<std::string(int64_t)>& before = nullptr) {
    std::string text = heading.empty() ? "" : heading + '\n';
    const at::Tensor values = rows.to(at::kDouble).contiguous();
    for (int64_t row = 0; row < rows.size(0); ++row)
      text += fmt::format("{}{}\n", before ? before(row) : "",
                          fmt::join(std::span(values[row].const_data_ptr<double>(), rows.size(1)), ","));
    write_file(path, text);
  }

  static std::string series(int first, int step) {
    Names names;
    for (int i = 0; i < 16; ++i) names.push_back(fmt::format("wl{}", first + i * step));
    return fmt::to_string(fmt::join(names, ","));
  }

  static at::Tensor codes_of(const std::string& data) {
    succeeds("encode run " + data + " --out codes.npy");
    return read_array("codes.npy").read();
  }

  static std::string train(const std::string& data) {
    return "train --atoms 16 --sparsity 2 --steps 2 --overwrite --out run --data " + data;
  }
};

TEST_F(ReadingFlags, AModelReadsOtherFilesAsItDidItsOwn) {
  write_table("a.csv", "Brix," + series(1, 1), signals, [](int64_t row) { return fmt::format("{}.5,", row % 7); });
  is_refused(train("a.csv"), "--drop-columns \"Brix\"");
  succeeds(train("a.csv --drop-columns brix"));
  const at::Tensor expected = codes_of("x.npy");
  write_table("clean.csv", series(1, 1), signals);
  write_table("bare.csv", "", signals);
  write_table("reversed.csv", series(16, -1), signals.flip(1));
  for (const char* name : {"a.csv", "clean.csv", "bare.csv", "reversed.csv"})
    EXPECT_THAT(codes_of(name), test::TensorNear(expected, 1e-5)) << name;
  const at::Tensor missing = at::arange(16).eq(2).unsqueeze(0);
  write_npy("mask.npy", missing);
  write_table("mask.csv", series(16, -1), missing.flip(1));
  EXPECT_THAT(codes_of("reversed.csv --mask mask.csv"), test::TensorNear(codes_of("x.npy --mask mask.npy"), 1e-5));
  is_refused("encode run reversed.csv --mask mask.npy --out codes.npy", "must name its columns");
  write_table("other.csv", series(2, 1), signals);
  is_refused("encode run other.csv --out codes.npy", "lacks the feature wl1");
  EXPECT_THAT(codes_of("other.csv --columns 1-"), test::TensorNear(expected, 1e-5));
  succeeds("train --data a.csv --init run --steps 1 --out more");
}

TEST_F(ReadingFlags, ARememberedHeadingSwallowsNoSample) {
  write_table("a.csv", "7,3,9,1,4,8,2,6,5,17,13,19,11,14,18,12", signals);
  succeeds(train("a.csv --header-rows 1"));
  write_table("bare.csv", "", signals);
  for (const char* name : {"a.csv", "bare.csv"}) EXPECT_EQ(codes_of(name).size(0), signals.size(0)) << name;
}

TEST_F(ReadingFlags, TheShapeIsPrintedWithTheFlagThatReadsItOtherwise) {
  write_npy("tokens.npy", signals.view({20, 20, 16}));
  write_table("columns.csv", "", signals.t());
  EXPECT_THAT(
      ds2p(train("tokens.npy")).messages,
      HasSubstr("20 signals of 320 features; the array is 20 × 20 × 16, and --feature-axes 1 would read 400 signals"));
  EXPECT_THAT(ds2p(train("columns.csv")).messages, HasSubstr("--transpose would read 400 signals of 16 features"));
  for (const std::string data : {"tokens.npy --feature-axes 1", "columns.csv --transpose"}) {
    succeeds(train(data));
    EXPECT_THAT(codes_of(data.substr(0, data.find(' '))), test::TensorNear(codes_of("x.npy"), 1e-5)) << data;
  }
  is_refused(train("x.npy --header-rows 1"), "are for tables");
  is_refused("train one-layer --transpose --out other", "generated data");
}

TEST_F(ReadingFlags, LabelsReachTheCodesAndTheReportAsText) {
  write_table("a.csv", "name," + series(1, 1), signals, [](int64_t row) { return fmt::format("=<b>{},", row); });
  succeeds(train("a.csv"));
  EXPECT_THAT(contents_of("run/report.html"),
              testing::AllOf(HasSubstr("the worst sample (="), testing::Not(HasSubstr("(=<b>"))));
  succeeds("encode run a.csv --out codes.csv");
  EXPECT_THAT(contents_of("codes.csv"),
              testing::AllOf(testing::StartsWith("name,atom_0,atom_1,"), HasSubstr("\n'=<b>399,")));
  succeeds("decode run codes.csv --out a.npy");
  codes_of("a.csv");
  succeeds("decode run codes.npy --out b.npy");
  EXPECT_THAT(read_array("a.npy").read(), test::TensorNear(read_array("b.npy").read(), 1e-6));

  std::string lines;
  for (int row = 0; row < 400; ++row) lines += fmt::format("item {}\r\n", row);
  write_file("labels.txt", lines);
  succeeds("encode run x.npy --labels labels.txt --out codes.csv");
  EXPECT_THAT(contents_of("codes.csv"), HasSubstr("\nitem 399,"));
  write_file("labels.txt", "one\n");
  is_refused(train("x.npy --labels labels.txt"), "has 1 lines, but the data has 400");
}

TEST_F(ReadingFlags, AFolderIsReadWholeAndInOrder) {
  for (int64_t part = 0; part < 12; ++part)
    write_npy(fmt::format("d/{}/part_{}.npy", part < 11 ? "a" : "b", part), signals.slice(0, part, part + 1));
  write_file("d/README.md", "Twelve parts.");
  fs::create_directory_symlink("..", "d/a/loop");
  succeeds("train FIT --out d/run");
  const Samples samples = open_samples("d");
  EXPECT_THAT(samples.rows.all(), tensor_eq(signals.slice(0, 0, 12)));
  EXPECT_THAT(samples.in_words(), HasSubstr("12 files in 2 folders; left out 1 other file: README.md"));
  EXPECT_EQ(samples.labels.caption(10), "a/part_10.npy");
}

TEST_F(ReadingFlags, TablesInAFolderAreMatchedByName) {
  write_file("d/1.csv", "x,y\n5,2\n1,3\n");
  write_file("d/2.csv", "Y,X\n4,7\n8,6\n");
  EXPECT_THAT(open_samples("d").rows.all().flatten(), tensor_eq(at::tensor({5, 2, 1, 3, 7, 4, 6, 8})));
  write_file("d/3.csv", "x,z\n4,7\n8,6\n");
  is_refused(train("d"), "3.csv: it lacks the feature y");
}

TEST_F(ReadingFlags, AFileForEachSpectrumNeedsTheFlagsThatTheRefusalNames) {
  const at::Tensor spectra = test::gaussian({3, 16}, 0);
  for (int64_t i = 0; i < 3; ++i)
    write_table(fmt::format("d/s{}.txt", i), "", at::stack({at::linspace(400, 1800, 16, at::kDouble), spectra[i]}, 1));
  is_refused(train("d"), "--columns 2 --transpose");
  EXPECT_THAT(open_samples("d", {.columns = {"2"}, .transpose = true}).rows.all(), tensor_eq(spectra));
}

TEST_F(ReadingFlags, OddNamesWork) {
  fs::rename("x.npy", "blob");
  fs::create_symlink("blob", "caf\xE9.npy");
  succeeds(train("caf\xE9.npy --set name=2024"));
  EXPECT_EQ(test::json_of("run/config.json")["name"], "2024");
  succeeds("train --resume --steps 3 --out run");
  succeeds("train run/config.json --out again");
}

TEST_F(ReadingFlags, AnotherFormatIsRefusedWithAWayToConvertIt) {
  for (const auto& [name, way] : {std::pair<std::string, std::string>("a.xlsx", "as CSV"),
                                  {"a.csv.gz", "unpack"},
                                  {"a.xyz", "save it as .npy"}}) {
    write_file("d/" + name, "1,2\n");
    is_refused(train("d/" + name), way);
  }
}

}  // namespace
}  // namespace ds2p::internal
