/// A folder of inputs, in which commands run with relative paths, as a user's do.
#pragma once

#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

#include <ds2p/io/arrays/npy.h>

#include "support/instances.h"
#include "support/program.h"

namespace ds2p::internal::test {

class Workspace : public testing::Test {
 protected:
  Workspace() {
    std::filesystem::current_path(scratch / "");
    write_npy("x.npy", signals);
  }
  ~Workspace() override { std::filesystem::current_path(before_); }

  /// Words are split at spaces. "FIT" stands for the flags of a quick run on x.npy.
  static Outcome ds2p(const std::string& line) {
    std::vector<std::string> words;
    std::istringstream text(line);
    for (std::string word; text >> word;) {
      if (word == "FIT") {
        words.insert(words.end(), {"--data", "x.npy", "--atoms", "16", "--sparsity", "2", "--steps", "2"});
      } else {
        words.push_back(word);
      }
    }
    return run(words);
  }

  static void succeeds(const std::string& line) {
    const Outcome outcome = ds2p(line);
    EXPECT_EQ(outcome.status, 0) << line << '\n' << outcome.messages;
  }

  /// With that `cause`, and with nothing changed.
  static void is_refused(const std::string& line, const std::string& cause) {
    const auto before = snapshot(".");
    const Outcome outcome = ds2p(line);
    EXPECT_EQ(outcome.status, 2) << line;
    EXPECT_THAT(outcome.messages, testing::HasSubstr(cause)) << line;
    EXPECT_TRUE(snapshot(".") == before) << line;
  }

  static std::vector<std::string> names_in(const std::string& folder) {
    std::vector<std::string> names;
    for (const auto& [name, contents] : snapshot(folder)) names.push_back(name);
    return names;
  }

  Scratch scratch;
  at::Tensor signals =
      Instance({.features = 16, .atoms = {16}, .sparsity = {2}, .samples = 400}).signals.to(at::kFloat);

 private:
  std::filesystem::path before_ = std::filesystem::current_path();
};

}  // namespace ds2p::internal::test
