#include <string>

#include <ds2p/core/model.h>
#include <ds2p/core/text/options_json.h>

#include "support/errors.h"
#include "support/files.h"

namespace ds2p::internal {
namespace {

using test::refuses;

auto parsing(std::string text) {
  return [text = std::move(text)] { return parse_options<EncoderOptions>(parse_json(text, "test.json")); };
}

TEST(Options, SurviveARoundTripThroughJson) {
  const EncoderOptions options{
      .coder = Coder::kUnrolled, .lasso = {.max_atoms = 7}, .unrolled = {.lambda = {0.1, 1e-300}}};
  const EncoderOptions back = parsing(as_json(options).dump())();
  EXPECT_EQ(back.coder, Coder::kUnrolled);
  EXPECT_EQ(back.lasso.max_atoms, 7);
  EXPECT_EQ(back.unrolled.lambda, options.unrolled.lambda);
  EXPECT_EQ(back.cutoff, std::nullopt);
}

TEST(Options, AreReadAsPeopleTypeThem) {
  const EncoderOptions options =
      parsing("\xEF\xBB\xBF{ // note\r\n \"Coder\": \"LASSO\", \"unrolled\": {\"iterations\": 1e3, \"lambda\": 2}}")();
  EXPECT_EQ(options.coder, Coder::kLasso);
  EXPECT_EQ(options.unrolled.iterations, 1000);
  EXPECT_THAT(options.unrolled.lambda, testing::ElementsAre(2.0));
}

TEST(Options, FaultsAreNamedByTheirPath) {
  EXPECT_THAT(parsing(R"({"omp": {"sparsty": 3}})"), refuses("omp.sparsty", R"(did you mean "sparsity")"));
  EXPECT_THAT(parsing(R"({"coder": "laso"})"), refuses("coder", R"(did you mean "lasso")"));
  EXPECT_THAT(parsing(R"({"omp": {"sparsity": "3"}})"), refuses("omp.sparsity must be a whole number"));
  EXPECT_THAT(parsing(R"({"omp": {"sparsity": 2.5}})"), refuses("omp.sparsity", "2.5"));
  EXPECT_THAT(parsing(R"({"omp": {"sparsity": 1e30}})"), refuses("omp.sparsity", "2^63"));
  EXPECT_THAT(parsing(R"({"unrolled": {"lambda": [1, -1]}})"), refuses("unrolled.lambda[1] must be at least 0"));
  EXPECT_THAT(parsing(R"({"cutoff": 1, "cutoff": 2})"), refuses("cutoff", "twice"));
  EXPECT_THAT(parsing("{\n\"cutoff\": 1,\n}"), refuses("test.json", "line 3"));
  EXPECT_THAT(parsing(std::string(100000, '[')), refuses("nested more than 32"));
}

TEST(Files, AFailedWriteLeavesTheOldFileAndNoLitter) {
  const test::Scratch scratch;
  const std::string path = scratch.put("folder/file", "old");
  const auto fail_midway = [](std::ostream& stream) { stream.write("new", 3).setstate(std::ios::badbit); };
  EXPECT_THROW(write_file(path, fail_midway), std::system_error);
  EXPECT_EQ(test::contents_of(path), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch / "folder"), {}), 1);
}

}  // namespace
}  // namespace ds2p::internal
