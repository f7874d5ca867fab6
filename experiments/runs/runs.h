/// From a request to finished run folders.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <ds2p/experiments/config/config.h>
#include <ds2p/experiments/runs/results_folder.h>
#include <ds2p/io/results/run_folder.h>

namespace ds2p::internal {

/// Makes the Watch for the run of this name, just before it begins.
using WatchMaker = std::function<Watch(const std::string& name)>;

/// One learner, into the folder itself.
Run train(const Request& request, const Destination& out, const WatchMaker& watch);

/// Several learners on the same data and start, each into a folder of its name, with one report above them.
/// After an interruption, the rest are not begun.
std::vector<Run> compare(const Request& request, const std::vector<Method>& methods, const Destination& out,
                         const WatchMaker& make_watch);

/// The files that such a comparison writes, under `inner`. With `resume`, refuses one that cannot go on.
[[nodiscard]] Paths comparison_files(const Request& request, const std::vector<Method>& methods, const Destination& out,
                                     const std::filesystem::path& inner);

/// Writes data.npy, codes.npz and truth.safetensors, and start.safetensors if the config has an init_snr.
void generate(const Request& request, const Destination& out);

}  // namespace ds2p::internal
