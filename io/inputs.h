/// What the paths on a command line stand for.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include <ds2p/data/model_file.h>
#include <ds2p/io/array_file.h>

namespace ds2p {

/// The file itself, or a folder's images or array files in the order of their names.
[[nodiscard]] std::vector<std::filesystem::path> data_files(const std::filesystem::path& path, const Note& note = {});

/// Whether `path` is an image or a folder of them.
[[nodiscard]] bool holds_images(const std::filesystem::path& path);

/// The rows of an array file or a sparse matrix, or of all those in a folder. They are read on demand.
[[nodiscard]] Source open_arrays(const std::filesystem::path& path, const Note& note = {});

/// About `count` random patches from an image, or in equal shares from a folder's. One image is in memory at a time.
[[nodiscard]] Source open_patches(const std::filesystem::path& path, int64_t size, bool colour, int64_t count,
                                  int64_t seed);

/// The files that stand behind a path to data, or to a model.
[[nodiscard]] std::vector<std::filesystem::path> files_read_from(const std::filesystem::path& data);
[[nodiscard]] std::filesystem::path model_file_of(const std::filesystem::path& path);

/// A safetensors model, a run folder, or an array file [atoms, features] for one layer.
[[nodiscard]] SavedModel open_model(const std::filesystem::path& path);

}  // namespace ds2p
