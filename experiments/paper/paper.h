/// The results of Ba's "Deeply-Sparse Signal rePresentations", measured again and set beside its claims.
#pragma once

#include <cstdint>
#include <optional>

#include <ds2p/experiments/runs/runs.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {

struct PaperOptions {
  bool quick = false;
  std::optional<int64_t> recipe_epochs = std::nullopt;
  int64_t seed = 0;
};

/// Writes report.html, with the runs and the sweep behind it in folders beside it. False if it was interrupted.
[[nodiscard]] bool reproduce_paper(const PaperOptions& options, const Destination& out, const Note& note,
                                   const WatchMaker& watch);

}  // namespace ds2p::internal
