#pragma once

#include <filesystem>
#include <vector>

#include <ds2p/io/run_folder.h>

namespace ds2p {

/// Writes one HTML page that compares `runs`. It holds its own scripts and pictures, so it opens offline.
void write_report(const std::filesystem::path& path, const std::vector<Run>& runs);

}  // namespace ds2p
