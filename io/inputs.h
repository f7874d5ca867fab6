/// What the paths on a command line stand for.
#pragma once

#include <cstdint>
#include <filesystem>

#include <ds2p/data/model_file.h>

namespace ds2p {

/// Whether `path` is an image or a folder of them.
[[nodiscard]] bool holds_images(const std::filesystem::path& path);

/// The rows of a .npy file, or of all those in a folder, in the order of their names.
[[nodiscard]] Source open_arrays(const std::filesystem::path& path);

/// About `count` random patches from an image, or in equal shares from a folder's. One image is in memory at a time.
[[nodiscard]] at::Tensor read_patches(const std::filesystem::path& path, int64_t size, bool colour, int64_t count,
                                      int64_t seed);

/// A safetensors model, a run folder, or a .npy matrix [atoms, features] for one layer.
[[nodiscard]] SavedModel open_model(const std::filesystem::path& path);

}  // namespace ds2p
