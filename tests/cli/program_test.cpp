#include <csignal>
#include <filesystem>

#include <ds2p/experiments/runs/runs.h>
#include <ds2p/io/arrays/npy.h>
#include <ds2p/io/inputs.h>
#include <ds2p/io/results/codes_file.h>
#include <ds2p/io/samples.h>

#include "support/images.h"
#include "support/program.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::contents_of;
using test::json_of;
using test::run;
using test::run_well;
using test::shipped;
using test::tensor_eq;
using test::TensorNear;
using testing::HasSubstr;

class Program : public testing::Test {
 protected:
  void expect_refusal(std::vector<std::string> arguments, const std::string& part) const {
    arguments.insert(arguments.end(), {"--out", scratch / "refused.npz"});
    const test::Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.messages, HasSubstr(part));
    EXPECT_FALSE(std::filesystem::exists(scratch / "refused.npz"));
  }

  test::Scratch scratch;
  std::string config = scratch.put("small.json", test::kSmallConfig);
  std::string data = scratch / "made/data.npy";
  std::string truth = scratch / "made/truth.safetensors";
};

TEST_F(Program, CompareRunsEachLearnerIntoItsOwnFolder) {
  const test::Outcome outcome = run({"compare", config, "--out", scratch / "all"});
  ASSERT_EQ(outcome.status, 0) << outcome.messages;
  EXPECT_THAT(outcome.out, HasSubstr(scratch / "all/report.html"));
  for (const std::string name : {"autoencoder", "altmin-forward", "altmin-backward"}) {
    const Json summary = json_of(scratch / ("all/" + name + "/summary.json"));
    for (const Json& layer : summary["layers"]) EXPECT_LT(layer["worst"], 1e-5) << name;
    EXPECT_LT(summary["support_error"], 0.05) << name;
    EXPECT_EQ(summary["start_from_truth"], true);
    EXPECT_TRUE(std::filesystem::exists(scratch / ("all/" + name + "/report.html")));
  }
}

TEST_F(Program, TheResolvedConfigRerunsTheSameJob) {
  run_well({"compare", config, "--method", "autoencoder,altmin-backward", "--seed", "7", "--steps", "3", "--lambda",
            ".05", "--out", scratch / "a"});
  for (const std::string name : {"autoencoder", "altmin-backward"}) {
    run_well({"train", scratch / ("a/" + name + "/config.json"), "--out", scratch / name});
    EXPECT_EQ(contents_of(scratch / (name + "/model.safetensors")),
              contents_of(scratch / ("a/" + name + "/model.safetensors")));
  }
}

TEST_F(Program, GeneratedFilesTrainScoreEncodeAndDecode) {
  run_well({"generate", config, "--out", scratch / "made"});
  run_well({"train", "--data", data, "--init", scratch / "made/start.safetensors", "--truth", truth, "--sparsity",
            "2,3", "--method", "altmin-forward", "--out", scratch / "run"});
  EXPECT_LT(json_of(scratch / "run/summary.json")["layers"][0]["worst"], 1e-5);

  run_well({"decode", truth, scratch / "made/codes.npz", "--out", scratch / "back.npy"});
  EXPECT_THAT(read_array(scratch / "back.npy").read(), TensorNear(read_array(data).read(), 1e-6));
  for (const std::string codes : {"codes.npz", "codes.npy"}) {
    run_well({"encode", scratch / "run/model.safetensors", data, "--out", scratch / codes});
    run_well({"decode", scratch / "run", scratch / codes, "--out", scratch / "back.npy"});
    EXPECT_LT((read_array(scratch / "back.npy").read() - read_array(data).read()).norm(2, 1).median().item<double>(),
              1e-5);
  }
}

TEST_F(Program, EncodeUsesTheModelsOwnLambdaUnlessToldOtherwise) {
  run_well({"generate", config, "--out", scratch / "made"});
  run_well({"train", "--data", data, "--method", "online", "--atoms", "50", "--lambda", "0.3", "--steps", "5", "--out",
            scratch / "run"});
  const auto codes = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {"encode", scratch / "run", data, "--out", scratch / "c.npz"});
    run_well(flags);
    return read_codes(scratch / "c.npz").codes.to_dense();
  };
  const at::Tensor atoms = open_model(scratch / "run").model.dictionaries.front();
  const at::Tensor signals = read_array(data).read();
  const at::Tensor own = codes({});
  EXPECT_NEAR((signals - own.mm(atoms)).mm(atoms.t()).abs().max().item<double>(), 0.3, 1e-4);
  EXPECT_THAT(codes({"--coder", "unrolled"}), TensorNear(own, 1e-2));
  EXPECT_THAT(codes({"--sparsity", "3"}).ne(0).sum(1).max(), tensor_eq(at::tensor(3).squeeze()));
  EXPECT_THAT(codes({"--coder", "threshold", "--lambda", "1"}),
              TensorNear(at::hardshrink(signals.mm(atoms.t()), 1), 1e-5));
  EXPECT_NEAR((signals - codes({"--coder", "bpdn", "--tolerance", "0.9"}).mm(atoms)).norm(2, 1).median().item<double>(),
              0.9, 1e-4);
  expect_refusal({"encode", scratch / "run", data, "--coder", "omp", "--lambda", "1"}, "omp has no use for --lambda");
  expect_refusal({"encode", truth, data}, "--sparsity");
}

TEST_F(Program, AnImageSurvivesEncodeAndDecodeThroughAllThePreprocessing) {
  const std::string image = scratch / "crop.png";
  test::save_image(
      image,
      {test::open_image(shipped("assets/photographs/chelsea.png")).pixels.slice(0, 100, 150).slice(1, 150, 221)});
  run_well({"train", "--data", image, "--method", "ksvd", "--atoms", "60", "--sparsity", "4", "--steps", "2", "--set",
            R"(data.preprocessing={"patch": 3, "colour": true, "whiten": true, "normalise": true})", "--out",
            scratch / "run"});
  run_well({"encode", scratch / "run", image, "--sparsity", "27", "--out", scratch / "c.npz"});
  run_well({"decode", scratch / "run", scratch / "c.npz", "--out", scratch / "back.png"});
  EXPECT_THAT(test::open_image(scratch / "back.png").pixels, TensorNear(test::open_image(image).pixels, 0.01));

  run_well({"encode", scratch / "run", image, "--out", scratch / "c.npy"});
  EXPECT_THAT(run({"decode", scratch / "run", scratch / "c.npy", "--out", scratch / "back.npy"}).messages,
              HasSubstr("encode to .npz"));
  // Going on from the model needs neither its sizes nor its preprocessing again.
  run_well({"train", "--data", image, "--init", scratch / "run", "--method", "online", "--steps", "2", "--out",
            scratch / "more"});
  EXPECT_THAT(preprocessing_of(open_model(scratch / "more").model).whitening,
              tensor_eq(preprocessing_of(open_model(scratch / "run").model).whitening));
}

TEST_F(Program, BadRequestsAreRefusedBeforeAnyWork) {
  expect_refusal({"train", config, "--set", "autoencoder.unrol=5"},
                 R"(autoencoder.unrol: "unrol" is not a known key; did you mean "unroll")");
  expect_refusal({"train", config, "--atoms", "many"}, "atoms[0] must be a whole number");
  expect_refusal({"train", config, "--sparsity", "2"}, "sparsity has 1 values");
  expect_refusal({"train", config, "--atoms", "301,100"}, "the starting model has [300, 100]");
  expect_refusal({"train", config, "--method", "ksvd"}, "learns one layer");
  expect_refusal({"train", config, "--device", "cuda:99"}, "not available");
  expect_refusal({"compare", config, "--method", "autoencoder,altmin-forwards"}, R"(did you mean "altmin-forward")");
  expect_refusal({"compare", scratch.put("a.json", R"({"learners": [{}, {"limits": {"step": 1}}]})")},
                 "a.json: learners[1].limits.step");
  expect_refusal({"compare", scratch.put("b.json", R"({"data": {"generator": {}}, "learners": [{"name": "../up"}]})")},
                 "cannot be a folder's");
  expect_refusal({"train", "--data", scratch / "absent.npy", "--atoms", "5", "--sparsity", "2"}, "absent.npy");
  expect_refusal({"train", "--atoms", "5"}, "--data");
  expect_refusal({"train", config, "--no-such-flag"}, "--no-such-flag");
}

TEST_F(Program, ARunIsNeverOverwrittenUnasked) {
  std::vector<std::string> arguments{"train", config, "--steps", "1", "--out", scratch / "run"};
  run_well(arguments);
  const std::string model = contents_of(scratch / "run/model.safetensors");
  arguments[3] = "2";
  EXPECT_THAT(run(arguments).messages, HasSubstr("--overwrite"));
  EXPECT_EQ(contents_of(scratch / "run/model.safetensors"), model);
  arguments.emplace_back("--overwrite");
  run_well(arguments);
  EXPECT_NE(contents_of(scratch / "run/model.safetensors"), model);
}

TEST_F(Program, ADivergingRunFailsAndStillSavesItsModel) {
  const test::Outcome outcome = run({"train", config, "--set", "autoencoder.step_sizes=5", "--out", scratch / "run"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.messages, HasSubstr("step is too long"));
  EXPECT_EQ(open_model(scratch / "run").model.depth(), 2);
}

TEST_F(Program, AnInterruptSavesTheRunAndBeginsNoOther) {
  // Raises the signal when the first stage reports its end.
  class Interrupter : public std::stringbuf {
   protected:
    std::streamsize xsputn(const char* text, std::streamsize count) override {
      if (std::string_view(text, count).contains("stage 1")) std::raise(SIGINT);
      return count;
    }
  } buffer;
  std::ostream stream(&buffer);
  std::ostringstream out;
  EXPECT_EQ(
      run_program({"compare", config, "--method", "altmin-forward,autoencoder", "--out", scratch / "all"}, out, stream),
      130);
  EXPECT_EQ(read_run(run_folders(scratch / "all").at(0)).summary.training.stop(), Stop::kInterrupted);
  EXPECT_EQ(run_folders(scratch / "all").size(), 1U);
}

TEST_F(Program, EveryShippedConfigRuns) {
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(shipped("configs"))) {
    std::vector<std::string> arguments{"train", path, "--steps", "1", "--unroll", "5", "--out", scratch / path.stem()};
    if (json_of(path)["data"].contains("patches")) arguments.insert(arguments.end(), {"--set", "data.patches=3000"});
    run_well(arguments);
  }
}

TEST(Docs, TheConfigReferenceMatchesTheOptions) {
  const std::string page = contents_of(shipped("docs/configs.md"));
  test::expect_generated("docs/configs.md", page.substr(0, page.find("| Key |")) + config_reference());
}

}  // namespace
}  // namespace ds2p::internal
