/// What holds nearly all of the data's energy, the sum of its squares. Least squares then sees little else.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ds2p/core/options.h>
#include <ds2p/core/source.h>

namespace ds2p {

/// A few rows, a few columns, or with neither the mean row. Rows and columns together are the cells where they cross.
struct Standout {
  double share = 0;
  std::vector<int64_t> rows = {};
  std::vector<int64_t> columns = {};

  static void describe(auto& field) {
    field("share", &Standout::share, Any{}, "Of the data's energy.");
    field("rows", &Standout::rows, Any{}, "Counted from 0, the largest first.");
    field("columns", &Standout::columns, Any{}, "The same. With no rows and no columns, it is the mean row.");
  }

  [[nodiscard]] bool is_mean() const { return rows.empty() && columns.empty(); }
  /// What it is, and what to do about it.
  [[nodiscard]] std::string in_words() const;
};

struct Energy {
  double scale;  ///< The rms norm of the rows.
  std::optional<Standout> standout;
};

/// One pass over finite `data` [n, features].
[[nodiscard]] Energy find_standout(const Source& data);

}  // namespace ds2p
