#include <ds2p/report/report.h>

#include <cstdlib>
#include <regex>
#include <string>

#include <ds2p/io/arrays/npy.h>
#include <ds2p/io/results/run_folder.h>

#include "support/instances.h"
#include "support/program.h"

namespace ds2p::internal {
namespace {

using testing::HasSubstr;
using testing::Not;

int shell(const std::string& command) {
  return std::system(command.c_str());  // NOLINT(concurrency-mt-unsafe,bugprone-command-processor)
}

int64_t count(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return std::distance(std::sregex_iterator(text.begin(), text.end(), expression), {});
}

class ReportInChromium : public testing::Test {
 protected:
  void SetUp() override {
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    if (std::getenv("CI") == nullptr && shell("command -v chromium >/dev/null") != 0)
      GTEST_SKIP() << "chromium is not installed";
  }

  // The page's main element once its scripts have run, with no network. Any console message fails the test.
  [[nodiscard]] std::string drawn(const std::string& page) const {
    EXPECT_EQ(shell(fmt::format("chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
                                "--host-resolver-rules='MAP * ~NOTFOUND' --enable-logging=stderr --user-data-dir='{}' "
                                "--virtual-time-budget=20000 --dump-dom 'file://{}' >'{}' 2>'{}'",
                                scratch / "profile", page, scratch / "dom", scratch / "log")),
              0);
    EXPECT_THAT(test::contents_of(scratch / "log"), Not(HasSubstr(":CONSOLE")));
    const std::string dom = test::contents_of(scratch / "dom");
    const size_t begin = dom.find("<h1>");
    return dom.substr(begin, dom.find("</main>") - begin);
  }

  test::Scratch scratch;
};

TEST_F(ReportInChromium, AMergedReportDrawsEveryCurveAndKeepsNamesAsText) {
  const std::string config = scratch.put("small.json", test::kSmallConfig);
  test::run_well({"compare", config, "--method", "altmin-forward,altmin-backward", "--out", scratch / "a"});
  test::run_well({"train", config, "--method", "autoencoder", "--steps", "20", "--set", R"(name=<b>&"x</script>)",
                  "--out", scratch / "b"});
  test::run_well({"report", scratch / "a", scratch / "b", "--out", scratch / "all.html"});
  const std::string page = drawn(scratch / "all.html");

  // Seven error curves in each of two charts, one a run in each of four more, and two reconstructions a run.
  EXPECT_EQ(count(page, R"(class="trace scatter)"), 2 * 7 + 4 * 3 + 3 * 2 * 2);
  EXPECT_EQ(count(page, R"(class="trace bars)"), 3 * 2);
  // Three atoms a run, each with its three parts.
  EXPECT_EQ(count(page, "<figcaption>atom "), 3 * 3 * 4);
  EXPECT_THAT(page, HasSubstr("The start was derived from the truth"));
  EXPECT_THAT(page, HasSubstr(R"(<td>&lt;b&gt;&amp;"x&lt;/script&gt;</td>)"));
  EXPECT_THAT(page, HasSubstr(R"(>&lt;b&gt;&amp;"x&lt;/script&gt;, layer 1</text>)"));
}

TEST_F(ReportInChromium, AnAppMakesInMemoryWhatTheProgramWrites) {
  const at::Tensor signals = test::Instance(test::kShallow).signals;
  write_npy(scratch / "x.npy", signals);
  test::run_well({"train", "--data", scratch / "x.npy", "--atoms", "48", "--sparsity", "2", "--steps", "3", "--centre",
                  "--out", scratch / "run"});
  const ds2p::Run saved = read_run(scratch / "run");
  const ds2p::Run run = ds2p::train(signals, {.atoms = {48}, .sparsity = {2}, .limits = {.steps = 3}},
                                    {.name = "<mine>", .preprocessing = {.centre = true}});
  EXPECT_TRUE(run.saved.model.dictionaries.at(0).equal(saved.saved.model.dictionaries.at(0)));
  EXPECT_EQ(as_json(run.summary.own_encoder), as_json(saved.summary.own_encoder));
  EXPECT_EQ(as_json(run.summary.verdict), as_json(saved.summary.verdict));
  EXPECT_EQ(run.trace.size(), saved.trace.size());

  const std::string page = drawn(scratch.put("mine.html", render_report({run})));
  EXPECT_EQ(count(page, R"(class="trace )"), count(drawn(scratch / "run/report.html"), R"(class="trace )"));
  EXPECT_THAT(page, HasSubstr("<td>&lt;mine&gt;</td>"));
}

TEST_F(ReportInChromium, PatchesAreShownAsPictures) {
  test::run_well({"train", test::shipped("configs/demo.json"), "--steps", "2", "--set", "data.patches=3000", "--out",
                  scratch / "run"});
  const std::string page = drawn(scratch / "run/report.html");
  EXPECT_EQ(count(page, R"(<img src="data:image/png,%89%50%4E%47)"), 2);
  EXPECT_EQ(count(page, "<figcaption>sample<"), 5);
  EXPECT_THAT(page, Not(HasSubstr("derived from the truth")));
}

TEST_F(ReportInChromium, ASweepHasHeatMapsAndEveryChartExports) {
  const std::string config = scratch.put("small.json", test::kSmallConfig);
  test::run_well({"sweep", config, "--method", "altmin-forward", "--set",
                  R"(sweep.grid={"limits.steps": [0, 1], "name": ["<b>&\"x", "@y"]})", "--out", scratch / "sweep"});
  // Presses every button, and notes each download instead of making it.
  const std::string page = drawn(scratch.put("pressed.html", test::contents_of(scratch / "sweep/report.html") + R"(
    <script>
      HTMLAnchorElement.prototype.click = function () {
        document.querySelector("main").append(`[${this.download} ${decodeURIComponent(this.href).slice(0, 300)}]`);
      };
      (async () => {
        for (const button of document.querySelectorAll("button")) await button.onclick();
      })();
    </script>)"));
  EXPECT_EQ(count(page, R"(class="hm")"), 1);
  EXPECT_THAT(page, HasSubstr(R"(>&lt;b&gt;&amp;"x</text>)"));
  for (const char* download : {R"(\.png blob:)", R"(\.svg blob:)", R"(\.csv data:text/csv)"})
    EXPECT_EQ(count(page, download), 3) << download;
  EXPECT_THAT(page, HasSubstr("\n1,'@y,0."));
}

}  // namespace
}  // namespace ds2p::internal
