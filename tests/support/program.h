#pragma once

#include <sstream>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <ds2p/cli/program.h>
#include <ds2p/core/text/options_json.h>

#include "support/files.h"

namespace ds2p::internal::test {

struct Outcome {
  int status;
  std::string out;
  std::string messages;
};

/// Runs the program in this process, which saves its start-up time.
inline Outcome run(const std::vector<std::string>& arguments) {
  std::ostringstream out;
  std::ostringstream messages;
  const int status = run_program(arguments, out, messages);
  return {status, out.str(), messages.str()};
}

inline void run_well(const std::vector<std::string>& arguments) {
  const Outcome outcome = run(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.messages;
}

inline Json json_of(const std::string& path) { return Json::parse(contents_of(path)); }

inline std::string shipped(const std::string& path) { return DS2P_SOURCE_FOLDER "/" + path; }

/// Checks a file of the checkout that is made from the code. Run with DS2P_UPDATE_DOCS=1 to rewrite it.
inline void expect_generated(const std::string& path, const std::string& expected) {
  if (std::getenv("DS2P_UPDATE_DOCS") != nullptr) write_file(shipped(path), expected);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_EQ(contents_of(shipped(path)), expected) << "run DS2P_UPDATE_DOCS=1 make test";
}

inline constexpr const char* kSmallConfig = R"({
  "data": {"generator": {"features": 64, "atoms": [300, 100], "sparsity": [2, 3], "samples": 3000}, "held_out": 200},
  "init_snr": 10
})";

}  // namespace ds2p::internal::test
