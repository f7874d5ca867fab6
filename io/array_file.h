/// One array from a file of any format: .npy, .npz, .safetensors, or a table in .csv, .tsv or .txt.
/// "data.npz:train" names one array of a file that holds several.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include <ds2p/io/stored_array.h>

namespace ds2p {

/// Hears of what a reader left out of the user's files.
using Note = std::function<void(const std::string&)>;

/// `path` without any ":name".
[[nodiscard]] std::filesystem::path file_of(const std::filesystem::path& path);
/// Whether the extension is that of an array format.
[[nodiscard]] bool is_array_path(const std::filesystem::path& path);

[[nodiscard]] StoredArray open_array(const std::filesystem::path& path, const Note& note = {});

}  // namespace ds2p
