/// What a file's name says that it holds.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace ds2p::internal {

enum class FileKind : uint8_t {
  kOther,
  kImage,
  kNpy,
  kText,  ///< A table.
  kParquet,
  // These hold named arrays, and "data.npz:train" names one.
  kNpz,
  kSafetensors,
  kMatlab,
  kHdf5,
  kTorch,
};

/// `path` without any ":name".
[[nodiscard]] std::filesystem::path file_of(const std::filesystem::path& path);
/// `path` without its folders.
[[nodiscard]] std::string short_name(const std::filesystem::path& path);
[[nodiscard]] FileKind kind_of_file(const std::filesystem::path& path);

[[nodiscard]] inline bool is_image_path(const std::filesystem::path& path) {
  return kind_of_file(path) == FileKind::kImage;
}
[[nodiscard]] inline bool is_array_path(const std::filesystem::path& path) {
  return kind_of_file(path) > FileKind::kImage;
}

/// Refuses a format that ds2p does not read, and says how to convert it.
void check_format(const std::filesystem::path& path);

}  // namespace ds2p::internal
