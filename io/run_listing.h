#pragma once

#include <filesystem>
#include <vector>

namespace ds2p {

/// The folders of the runs that `read_runs` reads, in its order.
[[nodiscard]] std::vector<std::filesystem::path> run_folders(const std::filesystem::path& folder);

}  // namespace ds2p
