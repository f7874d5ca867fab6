#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include <fmt/ranges.h>

#include <ds2p/core/random.h>
#include <ds2p/io/samples.h>
#include <ds2p/io/tables/text_table.h>

#include "support/errors.h"
#include "support/files.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using namespace std::string_literals;
using test::refuses;
using test::tensor_eq;

at::Tensor values_of(const std::string& text, const ReadOptions& options = {}) {
  return parse_table(text, options).read();
}

TEST(Table, EveryWayOfSavingGivesTheSameValues) {
  const at::Tensor expected = at::tensor({1.5, -2.0, 300.0, 4.25, 5.0, 0.006, -7.0, 8.5, 9.0}).view({3, 3});
  for (const std::string& text : std::vector<std::string>{
           "1.5,-2,300\n4.25,5,0.006\n-7,8.5,9", "1.5, -2, +300\r\n\r\n4.25, 5., 6e-3\r\n  \r\n-7, 8.5, 9\r\n,,\r\n",
           "a;b;c;\r1,5;-2;300;\r4,25;5;0,006;\r-7;8,5;9;\r", ",0,1,2\n0,1.5,-2,300\n1,4.25,5,.006\n2,-7,8.5,9\n",
           "0,1,2\n1.5,-2,300\n4.25,5,.006\n-7,8.5,9\n", "0,1.5,-2,300\n1,4.25,5,.006\n2,-7,8.5,9\n",
           ",a,b,c\n17,1.5,-2,300\n3,4.25,5,.006\n9,-7,8.5,9\n",
           ",Unnamed: 0,a,b,c\n0,17,1.5,-2,300\n1,3,4.25,5,.006\n2,9,-7,8.5,9\n",
           "nm,400,410,420\n0,1.5,-2,300\n1,4.25,5,.006\n2,-7,8.5,9\n",
           "\"a\" \"b\" \"c\"\n\"1\" 1.5 -2 300\n\"2\" 4.25 5 .006\n\"3\" -7 8.5 9\n",
           "day\tx\ty\tz\n2024-01-01\t1.5\t-2\t300\n2024-01-02\t4.25\t5\t.006\n2024-01-03\t-7\t8.5\t9\n",
           "Run 7, \"b\", lab 2, final\nYear,2024,\n\nx,y,z\n,kg,m\n1.5,-2,300\n4.25,5,.006\n-7,8.5,9\n",
           "Caf\xE9\n,,\n,x,y,z\n,\"1,5\",-2,300\n,\"4,25\",5,\"0,006\"\n,-7,\"8,5\",9\n",
           "# x y z\n  1.5  -2   300\n 4.25   5 0.006\n   -7 8.5     9\n"}) {
    EXPECT_THAT(values_of(text), tensor_eq(expected)) << text;
  }
  const test::Scratch scratch;
  EXPECT_THAT(read_array(scratch.put("a.tsv",
                                     "\xFF\xFE"
                                     "7\0\t\0"
                                     "5\0\n\0"s))
                  .read(),
              tensor_eq(at::tensor({7, 5}).view({1, 2})));
  EXPECT_THAT(read_array(scratch.put("a.csv", "\uFEFF7,5\n")).read(), tensor_eq(at::tensor({7, 5}).view({1, 2})));
}

// Each of these holds three rows of 0.5, 1.5 and 2.5, or as many with the first doubled.
TEST(Table, HeadingsLabelsAndCommentsAreLeftOutAndNamed) {
  const auto thrice = [](const std::string& before, const std::string& row) { return before + row + row + row; };
  for (const auto& [text, left_out] : std::vector<std::pair<std::string, std::string>>{
           {thrice("", "0.5,1.5,2.5\n"), ""},
           {thrice("900,902,904\n", "0.5,1.5,2.5\n"), "the heading above row 2"},
           {thrice("sample,900.25,902.25,904.25\n", "s,0.5,1.5,2.5\n"), R"(the heading above row 2, column "sample")"},
           {thrice("country,2019,2020,2021\n", "Peru,0.5,1.5,2.5\n"), R"(the heading above row 2, column "country")"},
           {thrice("kind,900.5,902.5,904.5\ntext,nm,nm,nm\n", "oak,0.5,1.5,2.5\n"),
            R"(the heading above row 3, column "kind")"},
           {thrice("Label,a,GeneID,b,c,tree\n", "2,0.5,7001,1.5,2.5,oak\n"),
            R"(the heading above row 2, columns "Label", "GeneID" and "tree")"},
           {thrice("\t\t900.5\t902.5\t904.5\n", "7\t3\t0.5\t1.5\t2.5\n"), "the heading above row 2, columns 1 and 2"},
           {thrice("!species\t1\t1\t1\n!begin\nID\ta\tb\tc\n", "p\t0.5\t1.5\t2.5\n") + "!end\n",
            R"(the heading above row 4, column "ID")"},
           {"3 3\n# 0.5 1.5 2.5\n\" 0.5 1.5 2.5\nfox 0.5 1.5 2.5\n", "the heading above row 2, column 1"},
           {"cat 0.5 1.5 2.5\n10 0.5 1.5 2.5\ntotal 0.5 1.5 2.5\n", "column 1"},
           {thrice("", "\"first\nplot\",0.5,1.5,2.5\n") + "Total,1.5,4.5,7.5\n", "column 1, the total in row 4"},
           {"a,b,c\n,,\n0.5,1.5,2.5\n,,\n#9,9,9\n0.5,1.5,2.5\n0.5,1.5,2.5\nSource: us\n",
            "the heading above row 3, the empty or comment rows 4 and 5"}}) {
    const FileArray table = parse_table(text);
    EXPECT_THAT(table.read(), tensor_eq(at::tensor({0.5, 1.5, 2.5}).expand({3, 3}))) << text;
    EXPECT_EQ(fmt::to_string(fmt::join(table.left_out, ", ")), left_out);
  }
}

TEST(Table, TwoRowsOfWavelengthsAreAHeadingButRisingSamplesAreNot) {
  std::string samples;
  for (int row = 0; row < 6; ++row) {
    for (int column = 0; column < 12; ++column)
      samples += fmt::format("{}{}", row + column * column * 0.25, column < 11 ? ';' : '\n');
  }
  EXPECT_EQ(values_of(samples).size(0), 6);
  const std::string waves = "7300;7100;6950;6800;6700;6600;6550;6500;6450;6420;6400;6390\n";
  EXPECT_EQ(values_of(waves + "1370;1408;1439;1471;1493;1515;1527;1538;1550;1558;1563;1565\n" + samples).size(0), 6);
}

TEST(Table, AFlagSettlesWhatIsAmbiguous) {
  const std::string bands = "450,550,700\n0.5,0.25,0.75\n0.25,0.75,0.5\n";
  EXPECT_THAT([&] { return parse_table(bands); }, refuses("--header-rows 1", "--header-rows 0"));
  EXPECT_EQ(values_of(bands, {.header_rows = 0}).size(0), 3);
  EXPECT_THAT(parse_table(bands, {.header_rows = 1}).names, testing::ElementsAre("450", "550", "700"));

  for (const char separator : {'\t', ';', ',', ' '}) {
    const std::string counts = fmt::format("x{0}1.710{0}595\ny{0}272{0}1.869\n", separator);
    EXPECT_THAT([&] { return parse_table(counts); }, refuses("decimals or thousands", "--decimal"));
    EXPECT_THAT(values_of(counts, {.decimal = Decimal::kComma}).flatten(),
                tensor_eq(at::tensor({1710, 595, 272, 1869})));
    EXPECT_EQ(values_of(counts, {.decimal = Decimal::kPoint})[0][0].item<double>(), 1.71);
  }
  EXPECT_THAT(values_of("1,234,567.5;\u22122\n1\u00a0000;3\n", {.decimal = Decimal::kPoint}).flatten(),
              tensor_eq(at::tensor({1234567.5, -2.0, 1000.0, 3.0})));
  EXPECT_THAT([] { return parse_table("1.5;2\n7;3\n", {.decimal = Decimal::kComma}); }, refuses("row 1, column 1"));
}

TEST(Table, ColumnsAreChosenByNameOrPlaceAndLabelsAreKept) {
  const std::string text = "id,Mass,\"a,b\",c,d\n7,1,2,3,4\n9,5,6,7,9\n";
  const auto first_row = [&](const ReadOptions& options) { return values_of(text, options)[0]; };
  EXPECT_THAT(first_row({.columns = {"d,mass"}}), tensor_eq(at::tensor({4, 1})));
  EXPECT_THAT(first_row({.columns = {"a,b", "1,4-"}}), tensor_eq(at::tensor({2, 7, 3, 4})));
  EXPECT_THAT(first_row({.drop_columns = {"3-4"}}), tensor_eq(at::tensor({1, 4})));
  EXPECT_EQ(parse_table(text, {.drop_columns = {"c"}}).labels.caption(1), "9, 7");
  EXPECT_THAT([&] { return first_row({.columns = {"e"}}); }, refuses("--columns", "\"e\"", "\"Mass\""));
  EXPECT_THAT([&] { return first_row({.drop_columns = {"2-"}}); }, refuses("no numbers are left"));
}

TEST(Table, ABadOrAmbiguousCellIsNamed) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"a,b,c\n1,,3\n4,5,6\n", "row 2, column 2 is empty"},
           {"7,2\n4,5,6\n9,8,7\n", "row 1, column 3 is empty"},
           {",2.5,3\n4,5,6\n9,8,7\n", "row 1, column 1 is empty"},
           {"a,b,c\n7,2,\n4,5,\n", "row 2, column 3 is empty"},
           {"n/a,2.5,3\n4,5,6\n9,8,7\n", "row 1, column 1 holds \"n/a\""},
           {"7,2\r\n\r\n4,NaN\r\n", "row 3, column 2 holds \"NaN\""},
           {"name,a,b\nfirst,NA,NA\nsecond,1,2\nthird,4,3\n", "row 2, column 2 holds \"NA\""},
           {"a,b\n7,$5\n4,$6\n", "row 2, column 2 holds \"$5\""},
           {"\"x,1,2\n\"y,4,3\nz,1,1\nw,5,2\n", "row 1, column 1"},
           {"7,2\n4,5\n6,3,1\n", "row 3, column 3"},
           {"7,\"1,234.5\"\n4,5\n", "row 1, column 2"},
           {"1,5;2\n4.5;5\n", "row 2, column 1"},
           {"950;1,234\n12,500;7\n", "row 1, column 2 holds \"1,234\", where ',' could mark decimals or thousands"},
           {"0,1,2\n7,5,3\n", "row 1 could be column names"},
           {"a,b,c\n", "no numbers"}}) {
    const auto parse = [&bytes = text] { return parse_table(bytes); };
    EXPECT_THAT(parse, refuses(message)) << text;
  }
}

// `values` in a random mix of the ways that tables are saved.
std::string saved_somehow(const at::Tensor& values, Random& random) {
  const char separator = ",;\t"[random.below(3)];
  const bool commas = separator != ',' && random.below(2) == 0;
  const char* quote = random.below(3) == 0 ? "\"" : "";
  const char* end = std::array<const char*, 4>{"\n", "\r\n", "\r", "\n\n"}.at(random.below(4));
  const bool index = random.below(2) == 0;
  std::string text;
  if (random.below(2) == 0) text += "Results of run 12"s + end;
  for (int64_t row = -random.below(2); row < values.size(0); ++row) {
    if (index) text += (row < 0 ? "" : std::to_string(row)) + separator;
    for (int64_t column = 0; column < values.size(1); ++column) {
      std::string cell = row < 0 ? fmt::format("x{}", column) : fmt::format("{}", values[row][column].item<double>());
      if (commas) std::ranges::replace(cell, '.', ',');
      text += (column > 0 ? std::string(1, separator) : "") + quote + cell + quote;
    }
    text += end;
  }
  return text;
}

TEST(Table, ALongOneKeepsItsOrderAndNamesItsFirstFault) {
  std::vector<std::string> rows;
  rows.reserve(40000);
  for (int row = 0; row < 40000; ++row) rows.push_back(fmt::format("{};7", -row));
  const auto text = [&] { return fmt::to_string(fmt::join(rows, "\r")); };
  EXPECT_THAT(values_of(text()).select(1, 0), tensor_eq(-at::arange(40000)));
  rows[39000] = "x;7";
  rows[9000] = "1,5;7";
  EXPECT_THAT([&] { return parse_table(text()); }, refuses("row 39001, column 1"));
  rows[30000] = "2.5;7";
  EXPECT_THAT([&] { return parse_table(text()); }, refuses("row 30001, column 1", "but row 9001", "--decimal"));
}

TEST(Table, LabelsThatSpanLinesStayWithTheirRowsInALongOne) {
  std::string text = "note,a,b\n";
  for (int row = 0; row < 20000; ++row)
    text += fmt::format(fmt::runtime(row / 5000 == 2 ? "\"n{0}\n1\",{0}.5,7\n" : "n{0},{0}.5,7\n"), -row);
  const FileArray table = parse_table(text);
  EXPECT_THAT(table.read().select(1, 0), tensor_eq(at::cat({at::tensor({0.5}), -at::arange(1, 20000) - 0.5})));
  EXPECT_EQ(table.labels.at(12345, 0), "n-12345\n1");
  EXPECT_EQ(table.labels.at(19999, 0), "n-19999");
}

TEST(Table, RandomTablesComeBackExactly) {
  Random random(0, "tables");
  for (int trial = 0; trial < 300; ++trial) {
    const at::Tensor values =
        test::gaussian({2 + random.below(9), 2 + random.below(5)}, trial) * std::pow(10, random.below(16) - 8);
    const std::string text = saved_somehow(values, random);
    ASSERT_THAT(values_of(text), tensor_eq(values)) << text;
  }
}

TEST(Table, AnyTextIsReadOrRefused) {
  Random random(0, "text");
  const std::array<std::string, 16> pieces{"0",  "1",  "2",  "3",  ",", ",",  ",", ";",
                                           "\n", "\n", ".5", "\"", " ", "id", "-", "\0"s};
  int read = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    std::string text;
    for (int64_t count = random.below(24); count > 0; --count) text += pieces.at(random.below(pieces.size()));
    try {
      const at::Tensor values = values_of(text);
      ASSERT_TRUE(values.numel() > 0 && values.isfinite().all().item<bool>()) << text;
      ++read;
    } catch (const InputError& error) {
      ASSERT_THAT(error.what(), testing::ContainsRegex("row [0-9]+|no numbers|not text")) << text;
    }
  }
  EXPECT_GT(read, 500);
}

}  // namespace
}  // namespace ds2p::internal
