#include <ds2p/io/table.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include <fmt/ranges.h>

#include <ds2p/core/random.h>

#include "support/errors.h"
#include "support/tensors.h"

namespace ds2p {
namespace {

using namespace std::string_literals;
using test::refuses;
using test::tensor_eq;

TEST(Table, EveryWayOfSavingGivesTheSameValues) {
  const at::Tensor expected = at::tensor({1.5, -2.0, 300.0, 4.25, 5.0, 0.006, -7.0, 8.5, 9.0}).view({3, 3});
  for (const std::string& text : std::vector<std::string>{
           "1.5,-2,300\n4.25,5,0.006\n-7,8.5,9",
           "\uFEFF1.5, -2, +300\r\n\r\n4.25, 5., 6e-3\r\n  \r\n-7, 8.5, 9\r\n,,\r\n",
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
    EXPECT_THAT(parse_table(text).values, tensor_eq(expected)) << text;
  }
  EXPECT_THAT(parse_table("\xFF\xFE"
                          "7\0\t\0"
                          "5\0\n\0"s)
                  .values,
              tensor_eq(at::tensor({7, 5}).view({1, 2})));
}

TEST(Table, SaysWhatItLeftOut) {
  EXPECT_EQ(parse_table("1,2,3\n2,5,6\n3,8,9\n").left_out, "");
  EXPECT_EQ(parse_table("Title\n\n,a,b\n0,4,5\n").left_out,
            "the heading above row 4 and the row labels before column 2");
}

TEST(Table, ABadOrAmbiguousCellIsNamed) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"a,b,c\n1,,3\n4,5,6\n", "row 2, column 2 is empty"},
           {"7,2\n4,5,6\n9,8,7\n", "row 1, column 3 is empty"},
           {",2.5,3\n4,5,6\n9,8,7\n", "row 1, column 1 is empty"},
           {"a,b,c\n7,2,\n4,5,\n", "row 2, column 3 is empty"},
           {"n/a,2.5,3\n4,5,6\n9,8,7\n", "row 1, column 1 holds \"n/a\""},
           {"7,2\r\n\r\n4,NaN\r\n", "row 3, column 2 holds \"NaN\""},
           {"x,y,kind\n7,2,cat\n4,5,dog\n", "row 2, column 3 holds \"cat\""},
           {"7,2\n4,5\n6,3,1\n", "row 3, column 3"},
           {"7,\"1,234.5\"\n4,5\n", "row 1, column 2"},
           {"1,5;2\n4.5;5\n", "row 2, column 1"},
           {"950;1,234\n12,500;7\n", "row 1, column 2 holds \"1,234\", where ',' could mark decimals or thousands"},
           {"0,1,2\n7,5,3\n", "row 1, from column 1 on, could be column names"},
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
  std::string text = random.below(2) == 0 ? "\xEF\xBB\xBF" : "";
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
  EXPECT_THAT(parse_table(text()).values.select(1, 0), tensor_eq(-at::arange(40000)));
  rows[39000] = "x;7";
  rows[9000] = "1,5;7";
  EXPECT_THAT([&] { return parse_table(text()); }, refuses("row 39001, column 1"));
  rows[30000] = "2.5;7";
  EXPECT_THAT([&] { return parse_table(text()); }, refuses("row 30001, column 1", "but row 9001", "one decimal mark"));
}

TEST(Table, RandomTablesComeBackExactly) {
  Random random(0, "tables");
  for (int trial = 0; trial < 300; ++trial) {
    const at::Tensor values =
        test::gaussian({2 + random.below(9), 2 + random.below(5)}, trial) * std::pow(10, random.below(16) - 8);
    const std::string text = saved_somehow(values, random);
    ASSERT_THAT(parse_table(text).values, tensor_eq(values)) << text;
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
      const at::Tensor values = parse_table(text).values;
      ASSERT_TRUE(values.numel() > 0 && values.isfinite().all().item<bool>()) << text;
      ++read;
    } catch (const InputError& error) {
      ASSERT_THAT(error.what(), testing::ContainsRegex("row [0-9]+, .*column [0-9]+|no numbers")) << text;
    }
  }
  EXPECT_GT(read, 500);
}

}  // namespace
}  // namespace ds2p
