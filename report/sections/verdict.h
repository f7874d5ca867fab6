#pragma once

#include <string>
#include <vector>

#include <ds2p/report/page/table.h>
#include <ds2p/training/run.h>

namespace ds2p::internal {

inline constexpr const char* kStartFromTruth =
    "The start was derived from the truth. The errors show how a learner converges from nearby, not what it would find "
    "from the data alone.";

/// What leads a report.
struct Verdict {
  Table table;                        ///< A row a run, and only the columns that some run can fill.
  std::vector<std::string> findings;  ///< A sentence a run on whether it missed atoms.

  /// For a terminal.
  [[nodiscard]] std::string text() const;
};

[[nodiscard]] Verdict verdict_of(const std::vector<Run>& runs);

}  // namespace ds2p::internal
