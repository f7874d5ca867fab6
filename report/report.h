#pragma once

#include <filesystem>
#include <vector>

#include <ds2p/io/results/run_folder.h>

namespace ds2p {

/// Writes one HTML page that compares `runs`, each of which was saved in its entry of `folders`.
void write_report(const std::filesystem::path& path, const std::vector<Run>& runs,
                  const std::vector<std::filesystem::path>& folders);

}  // namespace ds2p
