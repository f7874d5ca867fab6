/// From the outcomes of a grid of runs to a ranking, a CSV file and a page.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <ds2p/io/results/run_folder.h>
#include <ds2p/report/page/page.h>

namespace ds2p::internal {

inline constexpr const char* kResultsFile = "results.csv";

using Measures = std::map<std::string, double>;

/// What one cell of a grid came to with one seed.
struct Outcome {
  int64_t cell = 0;
  int64_t seed = 0;
  std::string status = {};
  Measures measures = {};

  static void describe(auto& field) {
    field("cell", &Outcome::cell, Any{}, "Its place in the grid.");
    field("seed", &Outcome::seed, Any{}, "The run's seed.");
    field("status", &Outcome::status, Any{}, "Why the run stopped, or why it was refused.");
    field("measures", &Outcome::measures, Any{}, "Those that apply; none if it was refused.");
  }
};

/// The measures of a scored run. It has recovered the truth if no atom's error is above `tolerance`.
[[nodiscard]] Outcome outcome_of(const RunSummary& summary, const Model& model, double tolerance);

struct SweepResults {
  std::vector<std::string> keys = {};
  std::vector<std::vector<std::string>> cells = {};  ///< Each one's value for each key.
  std::vector<Outcome> outcomes = {};
  double tolerance = 0;
  std::string searched_key = {};  ///< The key whose least sufficient value is the measure "least", if any.
  bool start_from_truth = false;
  Json config = {};

  /// A measure's values over the seeds of one cell.
  [[nodiscard]] std::vector<double> values(int64_t cell, const std::string& measure) const;
  /// The cells that have run, the best first: by the least value if one was searched for, else by the error against
  /// the truth, else by the held-out error.
  [[nodiscard]] std::vector<int64_t> ranking() const;
  /// Medians and ranges over the seeds, in that order.
  [[nodiscard]] Table table() const;
};

/// Writes results.csv, with a row an outcome, and report.html.
void write_sweep_report(const std::filesystem::path& folder, const SweepResults& results);

}  // namespace ds2p::internal
