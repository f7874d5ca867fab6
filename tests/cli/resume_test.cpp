#include <csignal>
#include <filesystem>

#include <sys/resource.h>

#include <ds2p/io/arrays/npy.h>
#include <ds2p/io/results/folder_lock.h>
#include <ds2p/io/results/run_folder.h>

#include "support/program.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;
using test::contents_of;
using test::json_of;
using test::run;
using test::run_well;
using testing::AllOf;
using testing::HasSubstr;

class ResumedProgram : public testing::Test {
 protected:
  ResumedProgram() { write_npy(data, test::gaussian({300, 8}, 0), at::kFloat); }

  [[nodiscard]] test::Outcome train(const std::string& folder, std::vector<std::string> flags) const {
    flags.insert(flags.begin(),
                 {"train", "--data", data, "--atoms", "12,9", "--sparsity", "2,2", "--out", scratch / folder});
    return run(flags);
  }

  [[nodiscard]] std::string model(const std::string& folder) const {
    return contents_of(scratch / (folder + "/model.safetensors"));
  }

  test::Scratch scratch;
  std::string data = scratch / "data.npy";
};

TEST_F(ResumedProgram, TakesALargerLimitAndNeedsNoOtherArgumentAgain) {
  ASSERT_EQ(train("whole", {"--steps", "6"}).status, 0);
  ASSERT_EQ(train("parts", {"--steps", "3", "--resume"}).status, 0);
  run_well({"train", "--resume", "--steps", "6", "--out", scratch / "parts"});
  EXPECT_EQ(model("parts"), model("whole"));
  EXPECT_EQ(read_run(scratch / "parts").trace.back().step, 6);
}

TEST_F(ResumedProgram, NamesWhatHasChangedAndLeavesTheRunAlone) {
  ASSERT_EQ(train("run", {"--steps", "3"}).status, 0);
  const std::string before = contents_of(scratch / "run/checkpoint.safetensors");
  const auto refusal = [&](std::vector<std::string> flags) {
    flags.emplace_back("--resume");
    const test::Outcome outcome = train("run", flags);
    EXPECT_EQ(outcome.status, 2);
    return outcome.messages;
  };
  EXPECT_THAT(refusal({"--seed", "4"}), HasSubstr("seed was 0, and is now 4"));
  EXPECT_THAT(refusal({"--steps", "2"}), HasSubstr("limits.steps was 3, and is now 2"));
  EXPECT_THAT(refusal({"--overwrite"}), HasSubstr("keep one"));
  const at::Tensor changed = test::gaussian({300, 8}, 0);
  changed[299][7] += 1e-3;
  write_npy(data, changed, at::kFloat);
  EXPECT_THAT(refusal({}), HasSubstr("the data has changed"));
  EXPECT_EQ(contents_of(scratch / "run/checkpoint.safetensors"), before);
}

TEST_F(ResumedProgram, CompareGoesOnWhereItWasInterrupted) {
  class Interrupter : public std::stringbuf {
   protected:
    std::streamsize xsputn(const char* text, std::streamsize count) override {
      if (std::string_view(text, count).starts_with("altmin-forward, stage 2")) std::raise(SIGTERM);
      return count;
    }
  } buffer;
  std::ostream stream(&buffer);
  std::vector<std::string> arguments{"compare",
                                     "--data",
                                     data,
                                     "--atoms",
                                     "12,9",
                                     "--sparsity",
                                     "2,2",
                                     "--steps",
                                     "4",
                                     "--method",
                                     "auto,altmin-forward,autoencoder",
                                     "--out",
                                     scratch / "whole"};
  run_well(arguments);
  arguments.back() = scratch / "parts";
  ASSERT_EQ(run_program(arguments, stream, stream), 130);
  EXPECT_FALSE(fs::exists(scratch / "parts/autoencoder/model.safetensors"));
  arguments.emplace_back("--resume");
  EXPECT_THAT(run(arguments).messages, AllOf(Not(HasSubstr("auto,")), Not(HasSubstr("altmin-forward, stage 1"))));
  for (const std::string name : {"auto", "altmin-forward", "autoencoder"})
    EXPECT_EQ(model("parts/" + name), model("whole/" + name)) << name;
}

TEST_F(ResumedProgram, OpensTheFirstVersionOfACheckpoint) {
  const std::string old = test::fixture("version-2/run");
  EXPECT_EQ(read_run(old).summary.verdict.value_or(Diagnosis{}).sparsity, 2);
  fs::copy(old, scratch / "run");
  fs::remove(scratch / "run/model.safetensors");
  std::vector<std::string> arguments{"train", "--resume",     "--data", test::fixture("version-2/data.npy"),
                                     "--out", scratch / "run"};
  EXPECT_THAT(run(arguments).messages, Not(HasSubstr("stage")));
  for (const int l : {0, 1}) {
    EXPECT_THAT(read_run(scratch / "run").saved.model.dictionaries.at(l),
                test::TensorNear(read_run(old).saved.model.dictionaries.at(l), 1e-6));
  }
  arguments.insert(arguments.end(), {"--steps", "4"});
  run_well(arguments);
  EXPECT_EQ(read_run(scratch / "run").summary.training.steps, 12);
}

TEST_F(ResumedProgram, TwoRunsCannotShareAFolder) {
  const FolderLock other(scratch / "run");
  for (const char* flag : {"--overwrite", "--resume"})
    EXPECT_THAT(train("run", {flag}).messages, HasSubstr("another run is using"));
}

TEST_F(ResumedProgram, AWriteThatFailsLeavesTheLastCheckpointWhole) {
  ASSERT_EQ(train("run", {"--steps", "2"}).status, 0);
  const std::string before = contents_of(scratch / "run/checkpoint.safetensors");
  const std::string leftover = scratch.put("run/.12345.checkpoint.safetensors", "from a process that was killed");
  // A limit on a file's size fails a write as a full disk does.
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{1000, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const test::Outcome outcome = train("run", {"--steps", "4", "--resume"});
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.messages, AllOf(HasSubstr("cannot write"), HasSubstr("checkpoint.safetensors")));
  EXPECT_EQ(contents_of(scratch / "run/checkpoint.safetensors"), before);
  EXPECT_FALSE(fs::exists(leftover));
}

TEST_F(ResumedProgram, ARefusedRunLeavesNoCheckpointInTheWay) {
  EXPECT_THAT(train("run", {"--steps", "1", "--lambda", "1e6"}).messages, HasSubstr("zeroes every code"));
  EXPECT_EQ(train("run", {"--steps", "1"}).status, 0);
  EXPECT_EQ(json_of(scratch / "run/summary.json")["verdict"]["finding"], "approximate");
}

}  // namespace
}  // namespace ds2p::internal
