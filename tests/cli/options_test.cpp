// Every option acts or is refused, and a model encodes as it was trained to.
#include <filesystem>

#include <ds2p/experiments/sweep/grid.h>
#include <ds2p/io/inputs.h>
#include <ds2p/io/samples.h>

#include "support/tensors.h"
#include "support/workspace.h"

namespace ds2p::internal {
namespace {

using test::json_of;
using GivenOptions = test::Workspace;

TEST_F(GivenOptions, ThatWouldBeIgnoredAreRefused) {
  succeeds("train FIT --out run");
  for (const auto& [flags, key] : std::vector<std::pair<std::string, std::string>>{
           {"--method ksvd --unroll 5", "autoencoder.unroll"},
           {"--method ksvd --backend auto", "autoencoder.backend"},
           {"--method online --set autoencoder.cascade=false", "autoencoder.cascade"},
           {"--set altmin.epsilons=0.1", "altmin.epsilons"},
           {"--method mod --set olshausen_field.penalty=l1", "olshausen_field.penalty"},
           {"--set autoencoder.decay=0.6", "autoencoder.decay"},
           {"--lambda 0.1 --set autoencoder.continuation=true", "autoencoder.continuation"},
           {"--init run --set start=random", "start"},
           {"--set grid=4,4", "grid"},
           {"--set data.patches=100000", "data.patches"},
           {"--colour", "data.preprocessing.colour"},
           {"--set sweep.seeds=2", "sweep.seeds"}})
    is_refused(fmt::format("train FIT {} --out new", flags), key + " has no effect");
  is_refused("train FIT --init run --truth run --set init_snr=6 --out new", "keep one");
  is_refused("compare FIT --method mod,ksvd --unroll 5 --out new", "autoencoder.unroll has no effect");
  is_refused("compare FIT --set Method=mod --out new", "method has no effect");
  is_refused("generate one-layer --set atoms=5 --out new", "atoms has no effect");
}

TEST_F(GivenOptions, ChooseTheLearnerByTheirKeysAndNeverByTheirValues) {
  for (const auto& [flags, method] :
       std::vector<std::pair<std::string, std::string>>{{"--set autoencoder.gradient=truncated", "autoencoder"},
                                                        {"--set autoencoder.gradient=exact", "autoencoder"},
                                                        {"--backend auto", "autoencoder"},
                                                        {"--device cpu", "auto"},
                                                        {"--set autoencoder.gradient=null", "auto"}}) {
    succeeds(fmt::format("train FIT {} --out run --overwrite", flags));
    EXPECT_EQ(json_of("run/config.json")["method"], method) << flags;
  }
}

TEST_F(GivenOptions, ForAllLearnersGoToThoseThatTakeThem) {
  succeeds("compare FIT --method autoencoder,mod --unroll 7 --out both");
  EXPECT_EQ(json_of("both/autoencoder/config.json")["autoencoder"]["unroll"], 7);
  EXPECT_EQ(json_of("both/mod/config.json")["autoencoder"]["unroll"], nullptr);
  const Grid grid(
      Request(scratch.put("grid.json", R"({"lambda": 1, "sweep": {"grid": {"method": ["mod", "online"]}}})"), {}));
  EXPECT_THAT(grid.configs.at(0).lambda, testing::IsEmpty());
  EXPECT_THAT(grid.configs.at(1).lambda, testing::ElementsAre(1));
}

TEST_F(GivenOptions, AFlagDisplacesTheConfigsOtherWayOfSayingIt) {
  succeeds("train one-layer --set start=dct --steps 0 --out run");
  EXPECT_EQ(json_of("run/config.json")["init_snr"], nullptr);
  succeeds("train widths FIT --out widths");
}

TEST_F(GivenOptions, AGivenLambdaMakesUpNoSparsity) {
  succeeds("train --data x.npy --atoms 16 --method online --lambda 0.4 --out run");
  EXPECT_EQ(json_of("run/config.json")["sparsity"], Json::array());
  const Json summary = json_of("run/summary.json");
  EXPECT_NEAR(summary["verdict"]["sparsity"], summary["own_encoder"]["nonzeros"], 0.6);
}

TEST_F(GivenOptions, AHebbianModelEncodesAtItsThreshold) {
  succeeds("train FIT --method hebbian --out run");
  const Model model = open_model("run").model;
  const at::Tensor expected = at::hardshrink(signals.mm(model.dictionaries[0].t()),
                                             model.encoder.value_or(EncoderOptions{}).threshold.threshold);
  ASSERT_GT(expected.ne(0).sum(1).max().item<int64_t>(), 2);
  for (const char* flags : {"", "--coder threshold"}) {
    succeeds(fmt::format("encode run x.npy {} --out codes.npy", flags));
    EXPECT_THAT(read_array("codes.npy").read(), test::TensorNear(expected, 1e-5));
  }
}

TEST_F(GivenOptions, TheVerdictNumbersARowAsItsFileDoes) {
  const at::Tensor spiked = at::cat({at::zeros({7, 16}), signals});
  spiked[300][5] = -999;
  write_npy("x.npy", spiked);
  EXPECT_THAT(ds2p("train FIT --out run").out, testing::HasSubstr("row 300, at column 5"));
}

// Their configs spell out keys that were never given, or that did nothing.
TEST_F(GivenOptions, OfReleasedRunsStillRerunAndResumeTheSameLearner) {
  const std::string old = test::fixture("version-2");
  for (const auto& [name, data, method] : std::vector<std::array<std::string, 3>>{{"auto", "data.npy", "auto"},
                                                                                  {"ignored-keys", "data.npy", "ksvd"},
                                                                                  {"lambda", "data.npy", "online"},
                                                                                  {"sparse", "sparse.npz", "mod"}}) {
    succeeds(fmt::format("train {0}/{1}/config.json --data {0}/{2} --out again-{1}", old, name, data));
    EXPECT_EQ(json_of("again-" + name + "/config.json")["method"], method);
    std::filesystem::copy(fmt::format("{}/{}", old, name), name);
    succeeds(fmt::format("train --resume --data {}/{} --steps 4 --out {}", old, data, name));
    EXPECT_EQ(json_of(name + "/summary.json")["training"]["stages"][0]["steps"], 4) << name;
  }
  std::filesystem::copy(old + "/lambda", "by-flags");
  succeeds(fmt::format(
      "train {} --data {}/data.npy --atoms 8 --method online --lambda 0.2 --steps 4 --resume --out by-flags",
      scratch.put("empty.json", "{}"), old));
}

}  // namespace
}  // namespace ds2p::internal
