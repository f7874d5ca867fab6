#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <ds2p/core/text/options_json.h>

namespace ds2p::internal {

/// Most runs in a sweep: its cells times its seeds.
inline constexpr double kMaxSweepRuns = 10000;

struct BisectOptions {
  std::string key = "data.generator.samples";
  int64_t from = 100;
  int64_t to = 100000;
  double ratio = 1.2;

  static void describe(auto& field) {
    field("key", &BisectOptions::key, Any{}, "A whole-number key of which more makes recovery easier.");
    field("from", &BisectOptions::from, Between{1, 1e12}, "The least value to try.");
    field("to", &BisectOptions::to, Between{1, 1e12}, "The greatest.");
    field("ratio", &BisectOptions::ratio, Between{1.01, 100}, "The factor between neighbouring values.");
  }
};

struct SweepOptions {
  Json grid = Json::object();
  std::vector<Json> cases = {};
  int64_t seeds = 1;
  double tolerance = 1e-3;
  std::optional<BisectOptions> bisect = std::nullopt;

  static void describe(auto& field) {
    using Self = SweepOptions;
    field("grid", &Self::grid, Any{}, "Dotted keys, each with a list of values. Every combination is run.");
    field("cases", &Self::cases, Any{},
          "Objects of dotted keys and values that go together. Each is run with every combination of the grid.");
    field("seeds", &Self::seeds, Between{1, kMaxSweepRuns}, "How many seeds each cell runs, counting up from seed.");
    field("tolerance", &Self::tolerance, Between{0, 1}, "A run recovers the truth if no atom's error is above this.");
    field("bisect", &Self::bisect, Any{}, "Find the least value of a key with which each cell and seed recovers.");
  }
};

}  // namespace ds2p::internal
