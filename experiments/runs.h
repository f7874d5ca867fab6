/// From a request to finished run folders.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <ds2p/experiments/config.h>
#include <ds2p/io/run_folder.h>

namespace ds2p {

struct Destination {
  std::filesystem::path folder;
  bool overwrite = false;
  bool resume = false;
  /// Its processes divide the data. Only the leader writes, and the others' runs have no trace and no scores.
  TeamPointer team = nullptr;
};

[[nodiscard]] Existing policy_of(const Destination& out);

/// Makes the Watch for the run of this name, just before it begins.
using WatchMaker = std::function<Watch(const std::string& name)>;

/// One learner, into the folder itself.
Run train(const Request& request, const Destination& out, const WatchMaker& watch);

/// Several learners on the same data and start, each into a folder of its name, with one report above them.
/// After an interruption, the rest are not begun.
std::vector<Run> compare(const Request& request, const std::vector<Method>& methods, const Destination& out,
                         const WatchMaker& watch);

/// Writes data.npy, codes.npz and truth.safetensors, and start.safetensors if the config has an init_snr.
void generate(const RunConfig& config, const Destination& out);

}  // namespace ds2p
