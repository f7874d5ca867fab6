// The program as a process of its own: its signals, streams and locks.
#include <cstdlib>
#include <filesystem>

#include <ATen/ATen.h>
#include <sys/wait.h>

#include <ds2p/io/inputs.h>

#include "support/workspace.h"

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;
using test::contents_of;
using testing::ElementsAre;
using testing::HasSubstr;

class Process : public test::Workspace {
 protected:
  // In the script, $ds2p is the program, $fit a quick run and $endless one that goes on. `await` waits for a command to
  // succeed.
  [[nodiscard]] int shell(const std::string& script) const {
    const std::string preamble = fmt::format(R"(ds2p='{}'
      fit='--data x.npy --atoms 16 --sparsity 2 --method mod --threads 1'
      endless="$fit --set limits.convergence=false --steps 1000000000"
      await() {{ for try in $(seq 3000); do "$@" 2>/dev/null && return; sleep 0.02; done; exit 99; }}
      )",
                                             DS2P_PROGRAM);
    const std::string command =
        fmt::format("bash '{}' >/dev/null 2>'{}'", outside_.put("script", preamble + script), outside_ / "log");
    return WEXITSTATUS(std::system(command.c_str()));  // NOLINT(concurrency-mt-unsafe,bugprone-command-processor)
  }
  [[nodiscard]] std::string log() const { return contents_of(outside_ / "log"); }

 private:
  test::Scratch outside_;
};

TEST_F(Process, SavesItsModelWithStandardErrorClosedOrBroken) {
  EXPECT_EQ(shell(R"("$ds2p" train $fit --out closed 2>&- <&-)"), 0);
  EXPECT_EQ(
      shell(R"({ "$ds2p" train $fit --out broken 2>&1 >/dev/null; echo $? >status; } | true; exit $(cat status))"), 0);
  for (const char* folder : {"closed", "broken"}) EXPECT_EQ(open_model(folder).model.features(), 16) << folder;
}

TEST_F(Process, AHangUpSavesTheRunAndOnlyOneProcessWritesToIt) {
  EXPECT_EQ(shell(R"(PMI_RANK=0 "$ds2p" train $endless --out run & first=$!
      await test -e run/checkpoint.safetensors
      ls -l /proc/$first/fd | grep -q '^lrw.*/run/.ds2p.lock' || echo 'no lock that is open for writing' >&2
      PMI_RANK=1 "$ds2p" train $endless --out run --overwrite
      kill -HUP $first; wait $first)"),
            130);
  EXPECT_THAT(log(), AllOf(HasSubstr("another run is using"), Not(HasSubstr("no lock"))));
  EXPECT_FALSE(fs::exists("run/.ds2p.lock"));
  EXPECT_EQ(open_model("run").model.features(), 16);
}

TEST_F(Process, ARunThatIsKilledLeavesNothingInSharedMemoryAndItsCheckpointGivesItBack) {
  EXPECT_EQ(shell(R"("$ds2p" train $fit --set limits.convergence=false --seconds 1.5 --out run & id=$!
      await test -e run/checkpoint.safetensors
      kill -KILL $id; wait $id; ! ls /dev/shm/__KMP_REGISTERED_LIB_${id}_*)"),
            0);
  is_refused("encode run x.npy --out codes.npz", "--resume");
  succeeds("train --resume --out run");
  succeeds("encode run x.npy --out codes.npz");
}

TEST_F(Process, ASignalWhileWritingLeavesNothingBesideTheOutput) {
  EXPECT_EQ(shell(R"(for signal in TERM KILL; do
        "$ds2p" generate one-layer --set data.generator.samples=1e8 --threads 1 --out $signal & id=$!
        await bash -c "ls -l /proc/$id/fd | grep -v lock | grep -q $signal/"
        kill -$signal $id; wait $id; echo "$signal $?" >&2
      done)"),
            0);
  EXPECT_THAT(log(), HasSubstr("TERM 130"));
  EXPECT_THAT(names_in("TERM"), ElementsAre());
  succeeds("generate one-layer --out KILL");
  EXPECT_THAT(names_in("KILL"), ElementsAre("codes.npz", "data.npy", "start.safetensors", "truth.safetensors"));
}

TEST_F(Process, AnInputThatIsCutShortInUseIsNamed) {
  // Too large to be kept in memory, and all zeros but for its first rows, so that it takes no room.
  const std::string header = npy_header(at::kFloat, {600, 1 << 16});
  scratch.put("big.npy", header + std::string(1 << 20, '?'));
  fs::resize_file("big.npy", header.size() + (600U << 18U));
  write_npy("atoms.npy", at::ones({8, 1 << 16}));
  EXPECT_EQ(
      shell(
          R"("$ds2p" encode atoms.npy big.npy --coder unrolled --lambda 1 --unroll 1000 --threads 1 --out c.npz & id=$!
      await grep -q big.npy /proc/$id/maps
      truncate -s 0 big.npy; wait $id)"),
      1);
  EXPECT_THAT(log(), HasSubstr("big.npy was cut short"));
}

TEST_F(Process, MakeRemovesNoEnvironmentThatItDidNotSetUp) {
  scratch.put("file/.env", "SECRET=1");
  scratch.put("folder/.env/pyvenv.cfg", "mine");
  scratch.put("elsewhere/installed.yml", "old");
  fs::create_directories("elsewhere/conda-meta");
  fs::create_directories("link");
  fs::create_symlink("../elsewhere", "link/.env");
  scratch.put("file/build/notes.txt", "mine");
  // Should the guard fail, this stands in for the installer.
  fs::permissions(scratch.put("bin/micromamba", "#!/bin/sh\nexit 3\n"), fs::perms::owner_all);
  const auto before = test::snapshot(".");
  for (const char* folder : {"file", "folder", "link"}) {
    EXPECT_EQ(
        shell(fmt::format("PATH=$PWD/bin:$PATH '{}' manifest.yml {}/.env", test::shipped("scripts/make-env"), folder)),
        1);
    EXPECT_THAT(log(), HasSubstr("is in the way"));
  }
  EXPECT_EQ(shell(fmt::format("make -C file -f '{}' clean", test::shipped("Makefile"))), 0);
  EXPECT_TRUE(test::snapshot(".") == before);
}

}  // namespace
}  // namespace ds2p::internal
