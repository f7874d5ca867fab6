/// Files to codes and back, a block at a time: memory holds neither the dense data nor all the codes.
#pragma once

#include <filesystem>
#include <optional>

#include <ds2p/core/runtime/team.h>
#include <ds2p/data/model_file.h>
#include <ds2p/experiments/files/image_files.h>
#include <ds2p/io/results/codes_file.h>

namespace ds2p::internal {

struct Encoding {
  std::filesystem::path data;
  ReadOptions reading;
  /// Has the data's shape, or is one row for all samples, and is non-zero where an entry is to be ignored.
  std::optional<std::filesystem::path> mask;
  std::optional<std::filesystem::path> labels;
};

/// Preprocesses and encodes arrays, or the patches that tile images. The extras hold what decoding must put back.
/// A `team` divides the rows, and only its leader gets the result.
[[nodiscard]] CodesFile encode_file(const SavedModel& saved, const Encoding& job, const Note& note,
                                    const TeamPointer& team = nullptr);

/// Writes the signals to a .npy file or, if the codes are those of an image or a folder of them, the same again.
/// `inputs` are the files that the model and the codes came from.
void decode_file(const SavedModel& saved, const CodesFile& file, const std::filesystem::path& out, const Paths& inputs,
                 bool overwrite, const Note& note);

}  // namespace ds2p::internal
