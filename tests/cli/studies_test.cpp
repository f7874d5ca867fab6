// sweep, compare over seeds, inspect, plan and paper.
#include <atomic>
#include <filesystem>

#include <ATen/ATen.h>

#include <ds2p/analysis/theory/theory.h>
#include <ds2p/experiments/sample_needs.h>
#include <ds2p/experiments/sweep/sweep.h>

#include "support/program.h"

namespace ds2p::internal {
namespace {

using test::contents_of;
using test::json_of;
using test::run;
using test::run_well;
using testing::HasSubstr;
using Words = std::vector<std::string>;

class Studies : public testing::Test {
 protected:
  [[nodiscard]] std::string config(const std::string& sweep) const {
    return scratch.put("config.json", fmt::format(R"({{
      "data": {{"generator": {{"features": 24, "atoms": 32, "sparsity": 2, "samples": 500}}, "held_out": 100}},
      "method": "altmin-forward", "init_snr": 12, "sweep": {}}})",
                                                  sweep));
  }

  [[nodiscard]] Swept swept(const std::string& options, bool resume = false) const {
    return sweep(
        Grid(Request(config(options), {})), {.folder = out, .resume = resume}, [](const std::string&) {}, nullptr);
  }

  [[nodiscard]] double trained_error(const std::string& setting, int seed) const {
    run_well({"train", config("{}"), "--set", setting, "--seed", std::to_string(seed), "--overwrite", "--out",
              scratch / "one"});
    return json_of(scratch / "one/summary.json")["layers"][0]["worst"];
  }

  static Json printed(Words arguments) {
    arguments.emplace_back("--json");
    const test::Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.messages;
    return Json::parse(outcome.out);
  }

  static std::string status_of(const Json& inspection, const char* name) {
    for (const Json& record : inspection["assumptions"]) {
      if (record["name"] == name) return record["status"];
    }
    return "missing";
  }

  test::Scratch scratch;
  std::string out = scratch / "out";
};

TEST_F(Studies, ASweepsCellsAreTheRunsThatTrainMakes) {
  const SweepResults results = swept(R"({"grid": {"limits.steps": [1, 40], "sparsity": [2, 99]}, "seeds": 2})").results;
  ASSERT_EQ(results.outcomes.size(), 8U);
  EXPECT_THAT(results.values(0, "error"),
              testing::ElementsAre(trained_error("limits.steps=1", 0), trained_error("limits.steps=1", 1)));
  EXPECT_THAT(results.ranking(), testing::ElementsAre(2, 0, 1, 3));
  EXPECT_THAT(contents_of(out + "/results.csv"), HasSubstr("refused: sparsity[0] is 99"));
  EXPECT_EQ(json_of(out + "/best.json")["limits"]["steps"], 40);
}

TEST_F(Studies, AResumedSweepRepeatsNoRunAndReusesNoneOfOtherSettings) {
  const SweepResults first = swept(R"({"grid": {"limits.steps": [2]}})").results;
  EXPECT_EQ(run({"sweep", config("{}"), "--out", out}).status, 2);
  const SweepResults second = swept(R"({"grid": {"limits.steps": [3, 2]}})", true).results;
  EXPECT_EQ(second.values(1, "seconds"), first.values(0, "seconds"));
  EXPECT_THAT(second.values(0, "steps"), testing::ElementsAre(3));

  const std::atomic<bool> stop = true;
  EXPECT_TRUE(sweep(Grid(Request(config("{}"), {})), {scratch / "stopped"}, {}, &stop).interrupted);
}

TEST_F(Studies, BisectionFindsWhereRecoveryBegins) {
  const auto least = swept(R"({"bisect": {"from": 10, "to": 1280, "ratio": 2}})").results.values(0, "least").at(0);
  EXPECT_LE(trained_error(fmt::format("data.generator.samples={}", least), 0), 1e-3);
  EXPECT_GT(trained_error(fmt::format("data.generator.samples={}", least / 2), 0), 1e-3);
}

TEST_F(Studies, WithoutATruthTheHeldOutErrorRanksShapes) {
  run_well({"generate", config("{}"), "--out", scratch / "made"});
  const std::string real = scratch.put("real.json", R"({
    "limits": {"steps": 15},
    "sweep": {"grid": {"data.path": ["made/data.npy"]},
              "cases": [{"atoms": 8, "sparsity": 1, "name": "=1+1"}, {"atoms": 32, "sparsity": 2},
                        {"atoms": [16, 12], "sparsity": [2, 3]}]}})");
  run_well({"sweep", real, "--out", out});
  EXPECT_EQ(json_of(out + "/best.json")["atoms"], Json::array({32}));
  EXPECT_THAT(contents_of(out + "/results.csv"), testing::AllOf(HasSubstr(",'=1+1,"), HasSubstr(R"("16,12","2,3")")));
}

TEST_F(Studies, ABadSweepIsRefusedByItsCause) {
  for (const auto& [options, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"({"grid": {"atom": [1]}})", R"(did you mean "atoms")"},
           {R"({"grid": {"atoms": 3}})", "needs a list"},
           {R"({"grid": {"dtype": ["float32"]}})", "a flag also sets"},
           {R"({"grid": {"atoms": [1, 2]}, "seeds": 6000})", "the limit is 10000"},
           {R"({"cases": [3]})", "must be an object"},
           {R"({"grid": {"sparsity": [99]}})", "every run was refused"}}) {
    const test::Outcome outcome = run({"sweep", config(options), "--dtype", "float64", "--out", out});
    EXPECT_EQ(outcome.status, 2) << options;
    EXPECT_THAT(outcome.messages, HasSubstr(cause));
  }
}

TEST_F(Studies, CompareShowsTheSpreadOverSeeds) {
  const test::Outcome outcome =
      run({"compare", config("{}"), "--method", "mod,ksvd", "--steps", "1", "--seeds", "2", "--out", out});
  const auto error = [&](int seed) -> double {
    return json_of(fmt::format("{}/seed-{}/mod/summary.json", out, seed))["layers"][0]["worst"];
  };
  EXPECT_THAT(outcome.out, HasSubstr(fmt::format("{:.3g} ({:.3g} to {:.3g})", (error(0) + error(1)) / 2,
                                                 std::min(error(0), error(1)), std::max(error(0), error(1)))));
}

TEST_F(Studies, InspectTellsAnOrthonormalBasisFromThePapersKindOfModel) {
  save_model(scratch / "basis.safetensors", {Model{{at::eye(8)}}});
  const Json basis = printed({"inspect", scratch / "basis.safetensors", "--sparsity", "2"});
  EXPECT_EQ(basis["layers"][0]["guaranteed_sparsity"], 8);
  EXPECT_EQ(status_of(basis, "A1"), "holds");
  EXPECT_EQ(status_of(basis, "A6"), "cannot be checked");

  run_well({"generate", scratch.put("deep.json", test::kSmallConfig), "--out", out});
  const std::string truth = out + "/truth.safetensors";
  const Json exact = printed({"inspect", truth, "--truth", truth, "--sparsity", "2"});
  EXPECT_EQ(exact["layers"][1]["rip_order"], 12);
  EXPECT_LE(exact["products"][0]["rip_lower_bound"], exact["products"][0]["product_bound_rip_upper_bound"]);
  for (const char* name : {"A1", "A7", "B1", "B4"}) EXPECT_EQ(status_of(exact, name), "fails") << name;
  for (const char* name : {"A3b", "A6", "B2b", "B2c", "B6"}) EXPECT_EQ(status_of(exact, name), "holds") << name;

  // Noise at 10 dB turns an atom by a sine of about 0.3.
  const Json noisy = printed({"inspect", out + "/start.safetensors", "--truth", truth});
  EXPECT_NEAR(noisy["errors"][1]["median"], 0.3, 0.02);
  EXPECT_EQ(status_of(noisy, "B6"), "fails");
  EXPECT_THAT(run({"inspect", truth}).out, HasSubstr("1 is assumed"));
  EXPECT_EQ(run({"inspect", truth, "--truth", scratch / "basis.safetensors"}).status, 2);
}

TEST_F(Studies, PlanGivesThePapersFigures) {
  const Json paper = printed({"plan", "--features", "100", "--atoms", "800,200", "--sparsity", "3,3"});
  EXPECT_EQ(paper["layers"][1]["nonzeros_in_its_codes"], 9);
  // 200 atoms, each with Binomial(800, 3/200) users.
  EXPECT_NEAR(paper["layers"][1]["chance_of_a_rare_atom"], 0.093, 0.003);
  EXPECT_NEAR(paper["proof_constants"][0]["start_radius_and_first_epsilon"], 1.0 / 23328, 1e-12);
  EXPECT_NEAR(paper["scaling_laws_for_samples"]["coupon_collector_floor"], 1782.6, 0.1);
  EXPECT_THAT(run({"plan", "--features", "9", "--atoms", "8,4", "--sparsity", "3"}).messages,
              HasSubstr("one of each a layer"));
}

TEST_F(Studies, PlansCountIsEnoughAndAQuarterOfItIsNot) {
  const int64_t count =
      printed({"plan", "--features", "32", "--atoms", "64", "--sparsity", "3"})["recommended_samples"];
  const std::string cold = scratch.put("cold.json", fmt::format(R"({{
    "data": {{"generator": {{"features": 32, "atoms": 64, "sparsity": 3}}, "held_out": 0}}, "limits": {{"steps": 60}},
    "sweep": {{"grid": {{"data.generator.samples": [{}, {}]}}, "seeds": 3}}}})",
                                                                count, count / 4));
  const SweepResults results = sweep(Grid(Request(cold, {})), {out}, [](const std::string&) {}, nullptr).results;
  EXPECT_EQ(Spread::of(results.values(0, "recovered")).median, 1);
  EXPECT_EQ(Spread::of(results.values(1, "recovered")).median, 0);
}

TEST_F(Studies, ThePapersQuickFormJudgesClaimsByWhatItMeasures) {
  run_well({"paper", "--quick", "--out", out});
  const std::string page = contents_of(out + "/report.html");
  for (const char* figure : {"<h2>Fig. 3", "<h2>Fig. 4", "<h2>Fig. 6", "Samples needed by deepest width"})
    EXPECT_NE(page.find(figure), std::string::npos) << figure;
  // Singular values do concentrate, and atoms of three entries stay coherent at any length.
  EXPECT_NE(page.find("Ours agrees:</b> Every draw is within"), std::string::npos);
  EXPECT_NE(page.find("Ours differs:</b> With 3 entries"), std::string::npos);
  // Two shapes and four learners, none of which can do with fewer samples than atoms.
  const Json needs = json_of(out + "/sample_complexity.json");
  ASSERT_EQ(needs.size(), 8U);
  for (const Json& need : needs) EXPECT_GT(need["least"].at(0), need["atoms"][0]);
}

TEST(SampleFit, FindsAPowerLaw) {
  const auto law = [](int64_t atoms, int64_t sparsity) {
    return 2 * std::sqrt(sparsity) * coupon_floor(atoms, sparsity);
  };
  std::vector<SampleNeed> needs{{{{100}, {2}}, 10, "another", 1, {1e9}}};
  for (const int64_t atoms : {50, 200, 800}) {
    for (const int64_t sparsity : {1, 3, 9})
      needs.push_back({{{atoms}, {sparsity}}, 10, "one", 1, {law(atoms, sparsity)}});
  }
  EXPECT_NEAR(SampleFit(needs, "one").median({{400}, {6}}) / law(400, 6), 1, 0.03);
}

}  // namespace
}  // namespace ds2p::internal
