#pragma once

#include <filesystem>
#include <vector>

#include <ds2p/io/text.h>

namespace ds2p::internal {

/// The file itself, or the data files of one kind in a folder and its subfolders, with numbers in their names sorted as
/// numbers. Folders of ds2p's results are left out, as is `skipped`.
[[nodiscard]] std::vector<std::filesystem::path> data_files(const std::filesystem::path& path, const Note& note = {},
                                                            const std::filesystem::path& skipped = {});

}  // namespace ds2p::internal
