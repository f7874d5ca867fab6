#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <ostream>
#include <string>
#include <string_view>

namespace ds2p {

/// The size of a regular file. Refuses anything else, with the cause.
int64_t size_of_file(const std::filesystem::path& path);

/// A whole file. Refuses one above `max_bytes` without reading it.
[[nodiscard]] std::string read_file(const std::filesystem::path& path, int64_t max_bytes);

/// The extension in lower case, with its dot.
[[nodiscard]] std::string extension_of(const std::filesystem::path& path);

/// Has `write` make a temporary file beside `path`, then moves it into place, so that `path` is always either the old
/// file or the whole new one. Makes missing folders.
void replace_file(const std::filesystem::path& path, const std::function<void(const std::filesystem::path&)>& write);

/// Removes what `replace_file` left behind in processes that were killed. No other may be writing to `path`.
void remove_leftovers(const std::filesystem::path& path);

/// `replace_file` through a stream.
void write_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace ds2p
