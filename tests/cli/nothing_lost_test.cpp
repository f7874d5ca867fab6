// What a command may replace, and that a refusal changes nothing.
#include <filesystem>
#include <fstream>

#include <ds2p/data/safetensors.h>
#include <ds2p/io/inputs.h>

#include "support/images.h"
#include "support/tensors.h"
#include "support/workspace.h"

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;
using test::contents_of;
using test::snapshot;
using testing::ElementsAre;
using testing::HasSubstr;

class NothingLost : public test::Workspace {
 protected:
  NothingLost() {
    write_npy("shards/0.npy", signals.slice(0, 0, 200));
    write_npy("shards/1.npy", signals.slice(0, 200));
    for (const int seed : {0, 1})
      test::save_image(fmt::format("photos/{}.png", seed),
                       {to_depth(100 + 20 * test::gaussian({12, 12, 1}, seed), at::kByte)});
    scratch.put(
        "grid.json",
        R"({"data": {"path": "x.npy"}, "atoms": 16, "limits": {"steps": 2}, "sweep": {"grid": {"sparsity": [1, 2]}}})");
    scratch.put(
        "made.json",
        R"({"data": {"generator": {"features": 16, "atoms": 16, "sparsity": 2, "samples": 99}}, "init_snr": 9})");
  }
};

TEST_F(NothingLost, NoCommandReplacesWhatItReads) {
  succeeds("train FIT --out run");
  succeeds("encode run x.npy --out codes.npy");
  write_safetensors("a/examples.safetensors", {{{"x", signals}}, {}});
  fs::create_symlink("x.npy", "link.npy");
  fs::create_hard_link("shards/0.npy", "same.npy");
  scratch.put("c/config.json", R"({"data": {"path": "../x.npy"}, "atoms": 16})");
  for (const char* line :
       {"train --data a/examples.safetensors --atoms 16 --out a --overwrite",
        "train FIT --init run --out run --overwrite", "train FIT --truth run --out run --overwrite",
        "train c/config.json --out c --resume", "train c/config.json --out c --overwrite",
        "encode run shards --out shards/1.npy", "encode run shards --out same.npy", "encode run x.npy --out link.npy",
        "encode run shards/0.npy --mask shards/1.npy --out shards/1.npy", "decode run codes.npy --out codes.npy",
        "denoise photos --out photos --overwrite", "inpaint photos/0.png --mask photos --out photos/1.png"})
    is_refused(line, "also an input");
  succeeds("train run/config.json --out run --overwrite");
}

TEST_F(NothingLost, ResumingReplacesOnlyWhatDs2pWrote) {
  for (const std::string name : {"config.json", "summary.json", "trace.jsonl", "report.html", "examples.safetensors"}) {
    succeeds("train FIT --out run --overwrite");
    succeeds("train --resume --out run");
    scratch.put("run/" + name, R"({"mine": 1})");
    is_refused("train --resume --out run", name + " that is not as ds2p wrote it");
  }
  scratch.put("fresh/examples.safetensors", "mine");
  is_refused("train FIT --out fresh", "--overwrite");
}

TEST_F(NothingLost, EveryCheckComesBeforeAnyWrite) {
  succeeds("sweep grid.json --out sweep");
  succeeds("compare FIT --method mod,ksvd --out both");
  succeeds("compare FIT --method mod --seeds 2 --out seeds");
  succeeds("train FIT --out run");
  is_refused("sweep grid.json --data typo.npy --out sweep --overwrite", "typo.npy");
  is_refused("train FIT --lambda 1000 --out run --overwrite", "zeroes every code");
  is_refused("train FIT --lambda 1000 --out new/folder", "zeroes every code");
  is_refused("compare FIT --method mod,online --lambda 1000 --out both --overwrite", "zeroes every code");
  is_refused("compare FIT --method mod,altmin-forward --set altmin.epsilons=0.5 --out both --overwrite",
             "zero every code");
  scratch.put("seeds/seed-2/mod/config.json", "mine");
  is_refused("compare FIT --method mod --seeds 3 --out seeds --resume", "not as ds2p wrote it");
  scratch.put("photos/2.png", "not an image");
  is_refused("denoise photos --fast --out clean", "2.png");
}

TEST_F(NothingLost, OverwritingLeavesOneRunsFilesAndAllOfTheUsers) {
  succeeds("generate made.json --out made");
  succeeds("generate made.json --set init_snr=null --out made --overwrite");
  EXPECT_THAT(names_in("made"), ElementsAre("codes.npz", "data.npy", "truth.safetensors"));

  succeeds("compare FIT --method mod --out fresh");
  succeeds("compare FIT --method mod,ksvd --seeds 2 --out all");
  succeeds("compare FIT --method mod,ksvd --out all --overwrite");
  succeeds("compare FIT --method mod --out all --overwrite");
  EXPECT_EQ(names_in("all"), names_in("fresh"));

  succeeds("train FIT --out all/separate");
  scratch.put("all/mod/notes.txt", "mine");
  const auto separate = snapshot("all/separate");
  succeeds("compare FIT --method ksvd --out all --overwrite");
  EXPECT_THAT(names_in("all/mod"), ElementsAre("notes.txt"));
  EXPECT_TRUE(snapshot("all/separate") == separate);

  succeeds("sweep grid.json --seeds 2 --out sweep");
  succeeds("sweep grid.json --out sweep --overwrite");
  EXPECT_EQ(names_in("sweep/trials").size(), 2U);
}

TEST_F(NothingLost, AReplacedFileKeepsItsPermissionsAndItsLinks) {
  constexpr auto kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  succeeds("train FIT --out run");
  fs::rename("run/model.safetensors", "kept.safetensors");
  fs::create_symlink("../kept.safetensors", "run/model.safetensors");
  scratch.put("codes.npz", "old");
  const std::vector<std::string> files{"kept.safetensors", "run/summary.json", "run/checkpoint.safetensors",
                                       "codes.npz"};
  for (const std::string& file : files) fs::permissions(file, kPrivate);
  const std::string old = contents_of("kept.safetensors");
  succeeds("train FIT --seed 1 --out run --overwrite");
  succeeds("encode run x.npy --out codes.npz");
  EXPECT_TRUE(fs::is_symlink("run/model.safetensors"));
  EXPECT_NE(contents_of("kept.safetensors"), old);
  for (const std::string& file : files) EXPECT_EQ(fs::status(file).permissions(), kPrivate) << file;
}

TEST_F(NothingLost, AChangeToAnyPartOfAModelIsNoticed) {
  succeeds("train FIT --centre --out run");
  const std::string whole = contents_of("run/model.safetensors");
  for (const size_t place : {whole.size() - 1, whole.size() - 1100, whole.find(R"(sparsity\":2)") + 11}) {
    test::damage(scratch.put("bad.safetensors", whole), whole.size() - place);
    is_refused("encode bad.safetensors x.npy --out codes.npz", "is damaged");
  }
}

TEST_F(NothingLost, OutputThatCannotBeWrittenIsAFailure) {
  succeeds("train FIT --out run");
  std::ofstream full("/dev/full");
  std::ostringstream messages;
  EXPECT_EQ(run_program({"inspect", "run", "--json"}, full, messages), 1);
  EXPECT_THAT(messages.str(), HasSubstr("standard output"));
}

// A command of each kind, with parts picked from good and bad ones.
std::string random_command(Random& random) {
  const auto pick = [&](std::initializer_list<const char*> choices) {
    return choices.begin()[random.below(std::ssize(choices))];
  };
  const char* data =
      pick({"x.npy", "x.npy", "shards", "shards/0.npy", "typo.npy", "made/data.npy", "held/examples.safetensors"});
  const char* model = pick({"run", "run", "both/mod", "made/truth.safetensors", "grid.json"});
  const char* folder =
      pick({"run", "both", "sweep", "made", "shards", "held", "photos", "new", "new/inner", "x.npy", "."});
  const char* policy = pick({"", "--overwrite", "--overwrite", "--resume", "--overwrite --resume"});
  const char* extra = pick({"", "", "", "--seed 1", "--lambda 1e6", "--unroll 3", "--init run", "--truth both/mod",
                            "--whiten", "--set altmin.epsilons=0.9", "--set data.held_out=9999", "--set no.such=1"});
  const std::string fit = fmt::format("--data {} --atoms {} --sparsity 2 --steps 1 {} --out {} {}", data,
                                      pick({"16", "16", "999"}), extra, folder, policy);
  // A file that --out names is replaced unless the command reads it, so here the data is named only then.
  const char* file = pick({"out.npy", "out.npz", "out.txt", "run", "missing/out.npy",
                           data == std::string_view("shards") ? "shards/1.npy" : data});
  switch (random.below(9)) {
    case 0:
      return fmt::format("compare {} --method mod,{} {}", fit, pick({"ksvd", "online", "altmin-forward", "mod"}),
                         pick({"", "", "--seeds 2"}));
    case 1:
      return fmt::format("sweep grid.json --data {} {} --out {} {}", data, extra, folder, policy);
    case 2:
      return fmt::format("encode {} {} --out {} {}", model, data, file,
                         pick({"", "--sparsity 1", "--sparsity 99", "--unroll 2 --tolerance 1"}));
    case 3:
      return fmt::format("decode {} {} --out {}", model, data == std::string_view("shards") ? "out.npz" : data,
                         file == std::string_view("shards/1.npy") ? "out.npy" : file);
    case 4:
      return fmt::format("denoise {} --fast --out {} {}", pick({"photos", "photos", "photos/0.png"}),
                         pick({"photos", "photos/0.png", "clean", "run"}), policy);
    case 5:
      return fmt::format("train {} --out {} {}", pick({"run/config.json", "held/config.json", ""}), folder, policy);
    default:
      return fmt::format("train {} --method {}", fit, pick({"auto", "mod", "online", "autoencoder"}));
  }
}

TEST_F(NothingLost, UnderRandomCommandsNoDataChangesAndNoRefusalChangesAnything) {
  succeeds("generate made.json --out made");
  const std::string config = R"({"data": {"path": "../x.npy"}, "atoms": 16, "limits": {"steps": 1}})";
  // These have the names of a run's files, so only a command that does not read them may overwrite them.
  const auto put_back = [&] {
    scratch.put("held/config.json", config);
    write_safetensors("held/examples.safetensors", {{{"x", signals}}, {}});
  };
  put_back();
  const std::vector<std::string> data{"x.npy",        "shards/0.npy",  "shards/1.npy",           "photos/0.png",
                                      "photos/1.png", "made/data.npy", "made/truth.safetensors", "grid.json"};
  for (const char* line :
       {"train FIT --out run", "compare FIT --method mod,ksvd --out both", "sweep grid.json --out sweep"})
    succeeds(line);

  std::map<int, int> statuses;
  auto before = snapshot(".");
  for (int64_t index = 0; index < 200; ++index) {
    Random random(0, "commands", index);
    const std::string line = random_command(random);
    const int status = ds2p(line).status;
    auto after = snapshot(".");
    ++statuses[status];
    ASSERT_TRUE(status == 0 || status == 2) << line;
    ASSERT_TRUE(status == 0 || after == before) << line;
    for (const std::string& file : data) ASSERT_TRUE(after[file] == before[file]) << file << " after " << line;
    for (const auto& [name, contents] : after)
      ASSERT_FALSE(fs::path(name).filename().string().starts_with('.')) << name;
    for (const std::string file : {"held/config.json", "held/examples.safetensors"}) {
      if (after[file] == before[file]) continue;
      ASSERT_THAT(line, AllOf(HasSubstr("--out held --overwrite"), Not(HasSubstr(file))));
    }
    if (after["held/config.json"] != config) put_back();
    before = status == 0 ? snapshot(".") : after;
  }
  EXPECT_GT(statuses[0], 30);
  EXPECT_GT(statuses[2], 80);
}

}  // namespace
}  // namespace ds2p::internal
