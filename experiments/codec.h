/// Files to codes and back, a block at a time: memory holds the sparse codes, never the dense data.
#pragma once

#include <filesystem>

#include <ds2p/data/model_file.h>
#include <ds2p/io/codes_file.h>

namespace ds2p {

/// Preprocesses and encodes arrays, or the patches that tile one image. The extras hold what decoding must put back.
[[nodiscard]] CodesFile encode_file(const SavedModel& saved, const std::filesystem::path& data);

/// Writes the signals to a .npy file or, if the codes are those of an image, that image.
void decode_file(const SavedModel& saved, const CodesFile& file, const std::filesystem::path& out);

}  // namespace ds2p
