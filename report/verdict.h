#pragma once

#include <string>
#include <vector>

#include <ds2p/io/run_folder.h>

namespace ds2p {

/// The table that leads a report: a row a run, and only the columns that some run can fill.
struct Verdict {
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;
  std::vector<std::string> findings;  ///< A sentence a run on whether it missed atoms.  ///< The first cell is the
                                      ///< run's name, and the last why it stopped.

  /// Aligned, for a terminal.
  [[nodiscard]] std::string text() const;
};

[[nodiscard]] Verdict verdict_of(const std::vector<Run>& runs);

}  // namespace ds2p
