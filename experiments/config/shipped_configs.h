#pragma once

#include <filesystem>

namespace ds2p::internal {

/// The config that `given` stands for. If there is no such file, `demo` and `configs/demo.json` both mean the one
/// that ships with the program, wherever that is installed.
[[nodiscard]] std::filesystem::path find_config(const std::filesystem::path& given);

}  // namespace ds2p::internal
