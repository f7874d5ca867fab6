/// Many runs that keep only their measures.
#pragma once

#include <vector>

#include <ds2p/experiments/runs/runs.h>
#include <ds2p/experiments/sweep/grid.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {

struct Swept {
  SweepResults results;
  bool interrupted = false;
};

/// Runs each cell with each seed, and writes results.csv, report.html and the best cell's config as best.json. Each
/// finished run is kept under a fingerprint of its config and inputs, so a resumed sweep repeats none, even if its grid
/// has changed. A team divides the runs, and each process does its own alone.
Swept sweep(const Grid& grid, const Destination& out, const Note& note, const std::atomic<bool>* interrupt);

/// A comparison for each of so many seeds, in folders named seed-0 and so on, with their spread in the folder itself.
Swept compare_seeds(const Request& request, const std::vector<Method>& methods, int64_t seeds, const Destination& out,
                    const WatchMaker& make_watch);

}  // namespace ds2p::internal
