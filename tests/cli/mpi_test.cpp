// The program under mpirun, on this machine alone.
#include <cstdlib>
#include <filesystem>
#include <regex>

#include <fmt/ranges.h>
#include <sys/wait.h>

#include <ds2p/io/arrays/npy.h>
#include <ds2p/io/inputs.h>

#include "support/program.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::contents_of;
using test::json_of;
using test::run_well;
using testing::HasSubstr;

using Words = std::vector<std::string>;

class Ranks : public testing::Test {
 protected:
  // `prelude` is shell code that each rank runs before it becomes the program.
  [[nodiscard]] int launch(int ranks, const Words& arguments, const std::string& prelude = "") const {
    const std::string script =
        scratch.put("rank.sh", fmt::format("{}\nexec '{}' '{}'\n", prelude, DS2P_PROGRAM, fmt::join(arguments, "' '")));
    const std::string command = fmt::format(
        "'{}' --allow-run-as-root --oversubscribe --bind-to none --timeout 200 --mca pml ob1 --mca btl self,sm "
        "--mca mpi_yield_when_idle 1 -n {} sh '{}' >'{}' 2>&1",
        DS2P_MPIRUN, ranks, script, scratch / "log");
    return WEXITSTATUS(std::system(command.c_str()));  // NOLINT(concurrency-mt-unsafe,bugprone-command-processor)
  }

  [[nodiscard]] std::string log() const { return contents_of(scratch / "log"); }

  [[nodiscard]] Words into(Words arguments, const std::string& folder) const {
    arguments.insert(arguments.end(), {"--out", scratch / folder});
    return arguments;
  }

  void expect_same_model(const std::string& folder, const std::string& expected) const {
    const Dictionaries layers = open_model(scratch / folder).model.dictionaries;
    for (size_t l = 0; l < layers.size(); ++l) {
      EXPECT_THAT(layers[l], test::TensorNear(open_model(scratch / expected).model.dictionaries.at(l), 1e-9)) << folder;
    }
  }

  test::Scratch scratch;
  std::string config = scratch.put("config.json", R"({
    "data": {"generator": {"features": 32, "atoms": [120, 36], "sparsity": [2, 3], "samples": 1501}},
    "dtype": "float64"
  })");
};

TEST_F(Ranks, AgreeWithOneProcessForEveryLearner) {
  run_well(into({"generate", config}, "made"));
  const std::string learners = scratch.put("learners.json", R"({
    "data": {"path": "made/data.npy", "preprocessing": {"centre": true, "whiten": true}},
    "dtype": "float64", "atoms": 60, "sparsity": 3, "limits": {"steps": 4}, "search": false, "start": "random",
    "learners": [
      {"method": "autoencoder", "atoms": [60, 30], "sparsity": [2, 3]},
      {"method": "autoencoder", "name": "idle-ranks", "batch_size": 2},
      {"method": "altmin-forward", "atoms": [60, 30], "sparsity": [2, 3]},
      {"method": "altmin-backward", "atoms": [60, 30], "sparsity": [2, 3]},
      {"method": "online"}, {"method": "hebbian"}, {"method": "hebbian-unbiased"}, {"method": "olshausen-field"},
      {"method": "ksvd"}, {"method": "mod"}, {"method": "auto", "search": true}
    ]
  })");
  run_well(into({"compare", learners}, "1"));
  for (const int ranks : {2, 3}) {
    ASSERT_EQ(launch(ranks, into({"compare", learners}, std::to_string(ranks))), 0) << log();
    for (const auto& entry : std::filesystem::directory_iterator(scratch / "1")) {
      const std::string name = entry.path().filename();
      if (entry.is_directory()) expect_same_model(fmt::format("{}/{}", ranks, name), "1/" + name);
    }
    EXPECT_EQ(log().find("Report:"), log().rfind("Report:"));
  }
}

TEST_F(Ranks, RecoverEveryAtomFromAColdStartAndEncodeAsOneProcessDoes) {
  ASSERT_EQ(launch(2, into({"train", config, "--dtype", "float32"}, "run")), 0) << log();
  const Json summary = json_of(scratch / "run/summary.json");
  for (const Json& layer : summary["layers"]) EXPECT_LT(layer["worst"], 1e-5);
  EXPECT_EQ(summary["verdict"]["finding"], "exact");

  run_well(into({"generate", config}, "made"));
  const Words encode{"encode", scratch / "run", scratch / "made/data.npy"};
  run_well(into(encode, "1.npy"));
  ASSERT_EQ(launch(3, into(encode, "3.npy")), 0) << log();
  EXPECT_EQ(contents_of(scratch / "3.npy"), contents_of(scratch / "1.npy"));
}

TEST_F(Ranks, OneThatIsKilledEndsTheJobWhichAnyNumberCanResume) {
  Words train{"train",  config,       "--method", "mod",   "--atoms",
              "60",     "--sparsity", "3",        "--set", "limits.convergence=false",
              "--steps"};
  train.emplace_back("100000000");
  // The last rank dies once a checkpoint has followed the first.
  const std::string assassin = fmt::format(
      R"(if [ "$PMIX_RANK" = 1 ]; then (until grep -qas '"step..:[1-9]' '{}'; do sleep 0.1; done; kill -9 $$) & fi)",
      scratch / "run/checkpoint.safetensors");
  EXPECT_NE(launch(2, into(train, "run"), assassin), 0);
  EXPECT_THAT(log(), HasSubstr("signal 9"));

  // It is stopped as soon as it has gone on, and one process then takes as many steps from the start.
  const std::string interrupter = fmt::format(
      R"(if [ "$PMIX_RANK" = 2 ]; then (until [ '{0}' -nt '{1}' ]; do sleep 0.1; done; kill -TERM $$) & fi)",
      scratch / "run/checkpoint.safetensors", scratch.put("before", ""));
  EXPECT_EQ(launch(3, into({"train", "--resume"}, "run"), interrupter), 130) << log();
  train.back() = json_of(scratch / "run/summary.json")["training"]["steps"].dump();
  run_well(into(train, "whole"));
  expect_same_model("run", "whole");
}

TEST_F(Ranks, DivideASweepsRunsAndFindWhatOneProcessDoes) {
  const Words sweep{"sweep", config,  "--method",   "altmin-forward", "--seeds",
                    "2",     "--set", "init_snr=9", "--set",          R"(sweep.grid={"limits.steps": [1, 2]})"};
  ASSERT_EQ(launch(3, into(sweep, "3")), 0) << log();
  // The leader shows only its own runs.
  EXPECT_THAT(log(), testing::AllOf(HasSubstr("[1/4]"), testing::Not(HasSubstr("[2/4]"))));
  run_well(into(sweep, "1"));
  // Only the seconds may differ. They come before the steps and the weights.
  const auto timeless = [&](const char* folder) {
    return std::regex_replace(contents_of(scratch / folder + "/results.csv"), std::regex(R"([^,]*,\d+,\d+,step limit)"),
                              "");
  };
  EXPECT_EQ(timeless("3"), timeless("1"));
  EXPECT_EQ(std::ranges::count(timeless("3"), '\n'), 5);
}

TEST_F(Ranks, WithDifferentJobsRunAloneAndWithDifferentFilesAreRefused) {
  const std::string atoms = scratch / "atoms.npy";
  write_npy(atoms, test::unit_atoms(9, 6, 0));
  for (const int rank : {0, 1}) write_npy(scratch / fmt::format("{}.npy", rank), test::gaussian({50, 6}, rank + 1));

  const std::string own_files =
      fmt::format(R"(cd '{}'; exec '{}' encode atoms.npy $PMIX_RANK.npy --sparsity 2 --out codes-$PMIX_RANK.npy)",
                  scratch / "", DS2P_PROGRAM);
  ASSERT_EQ(launch(2, {}, own_files), 0) << log();
  for (const std::string rank : {"0", "1"}) {
    run_well(into({"encode", atoms, scratch / (rank + ".npy"), "--sparsity", "2"}, "alone.npy"));
    EXPECT_EQ(contents_of(scratch / ("codes-" + rank + ".npy")), contents_of(scratch / "alone.npy"));
  }

  // One name for another file in each process, as on a machine's own disk.
  std::filesystem::create_symlink("/dev/fd/9", scratch / "local.npy");
  EXPECT_EQ(launch(2, into({"encode", atoms, scratch / "local.npy", "--sparsity", "2"}, "mixed.npy"),
                   fmt::format("exec 9<'{}'$PMIX_RANK.npy", scratch / "")),
            2);
  EXPECT_THAT(log(), HasSubstr("read other files"));
}

TEST_F(Ranks, AFaultThatOnlyOneSeesIsNamed) {
  std::string table;
  for (int row = 0; row < 100; ++row) table += fmt::format("{},{}\n", row + 0.5, row == 90 ? 1e200 : 1.0);
  EXPECT_EQ(launch(2, into({"train", "--data", scratch.put("a.csv", table), "--atoms", "2", "--sparsity", "1"}, "run")),
            2);
  EXPECT_THAT(log(), HasSubstr("rank 1: ds2p: row 90"));
}

}  // namespace
}  // namespace ds2p::internal
