/// What the paths of images and models on a command line stand for.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include <ds2p/data/model_file.h>
#include <ds2p/io/images/image.h>
#include <ds2p/io/samples.h>

namespace ds2p::internal {

/// Whether `path` is an image or a folder of them, to be cut into patches. With `options.feature_axes` they are arrays.
/// Refuses the other `options` for patches.
[[nodiscard]] bool holds_images(const std::filesystem::path& path, const ReadOptions& options);

/// For a grey model, `image` with its colours made one channel.
[[nodiscard]] Image without_colour(Image image);

/// About `count` random patches, in equal shares from each file and from each of its pages and bands. One with no data
/// in a pixel reads as zeros. One file is in memory at a time.
[[nodiscard]] Samples open_patches(const std::filesystem::path& path, int64_t size, bool colour, int64_t count,
                                   int64_t seed);

/// The files that stand behind a path to data, or to a model.
[[nodiscard]] std::vector<std::filesystem::path> files_read_from(const std::filesystem::path& data);
[[nodiscard]] std::filesystem::path model_file_of(const std::filesystem::path& path);

/// A safetensors model, a run folder, an autoencoder's W_dec and b_dec, or an array [atoms, features] for one layer.
[[nodiscard]] SavedModel open_model(const std::filesystem::path& path);

}  // namespace ds2p::internal
