// What comes with the program, and what its earlier versions left behind.
#include <filesystem>

#include <ds2p/experiments/config/config_schema.h>
#include <ds2p/io/results/run_folder.h>
#include <ds2p/io/samples.h>

#include "support/program.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::fixture;
using test::json_of;
using test::run;
using test::run_well;
using testing::AllOf;
using testing::HasSubstr;

TEST(OldRuns, VersionOneIsReadReportedAndRunAgain) {
  const std::string folder = fixture("version-1/run");
  const ds2p::Run old = read_run(folder);
  EXPECT_EQ(old.summary.method, Method::kAutoencoder);
  EXPECT_EQ(old.summary.training.stop(), Stop::kStepLimit);
  EXPECT_NEAR(old.summary.layers.at(1).worst, 0.2347, 1e-4);
  EXPECT_EQ(old.trace.at(1).measures.at("unroll"), 36);

  const test::Scratch scratch;
  run_well({"train", folder + "/config.json", "--out", scratch / "new"});
  run_well({"report", folder, scratch / "new", "--out", scratch / "both.html"});
  EXPECT_THAT(test::contents_of(scratch / "both.html"), HasSubstr("version-1"));
}

TEST(OldRuns, LaterVersionsEncodeAsTheyDidAndResume) {
  const std::string data = fixture("version-3/data.npy");
  for (const std::string folder : {"version-3", "version-4"}) {
    const test::Scratch scratch;
    std::filesystem::copy(fixture(folder + "/run"), scratch / "run");
    EXPECT_EQ(read_run(scratch / "run").saved.model.budget, 2);
    run_well({"encode", scratch / "run", data, "--out", scratch / "codes.npy"});
    EXPECT_THAT(read_array(scratch / "codes.npy").read(),
                test::TensorNear(read_array(fixture(folder + "/codes.npy")).read(), 1e-4));
    run_well({"train", "--resume", "--data", data, "--steps", "4", "--out", scratch / "run"});
    EXPECT_EQ(read_run(scratch / "run").summary.training.stages.at(0).steps, 4);
  }
}

TEST(OldRuns, ANewerVersionIsRefusedAsSuchWhateverItHolds) {
  const test::Scratch scratch;
  scratch.put("newer/summary.json", R"({"format_version": 12, "unheard_of": true})");
  const test::Outcome outcome = run({"report", scratch / "newer", "--out", scratch / "report.html"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.messages, AllOf(HasSubstr("newer"), HasSubstr("version 12"), HasSubstr("upgrade ds2p")));
}

TEST(ShippedConfigs, AreFoundByNameFromAnyFolder) {
  const test::Scratch scratch;
  for (const char* name : {"one-layer", "configs/one-layer.json"}) {
    run_well({"train", name, "--steps", "0", "--overwrite", "--out", scratch / "run"});
    EXPECT_EQ(json_of(scratch / "run/config.json")["atoms"], Json::array({256}));
  }
  EXPECT_THAT(run({"train", "one-lair", "--out", scratch / "a"}).messages, HasSubstr("one-layer, paper"));
  // This names a file of the user's, for which a shipped one is no substitute.
  EXPECT_THAT(run({"train", "one-layer.json", "--out", scratch / "b"}).messages, HasSubstr("cannot read"));
}

TEST(ShippedConfigs, PointEditorsToTheSchema) {
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(test::shipped("configs"))) {
    const auto schema = json_of(path).value("$schema", "");
    EXPECT_TRUE(std::filesystem::is_regular_file(path.parent_path() / schema)) << path;
  }
}

TEST(Docs, TheSchemaMatchesTheOptions) {
  test::expect_generated("docs/config.schema.json", config_schema().dump(2) + '\n');
}

}  // namespace
}  // namespace ds2p::internal
