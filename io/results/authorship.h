/// Telling ds2p's own files from a user's that have the same names.
#pragma once

#include <filesystem>

namespace ds2p::internal {

/// Whether `file` is a model, checkpoint, config, record or report in the form that some version of ds2p writes.
[[nodiscard]] bool written_by_ds2p(const std::filesystem::path& file);

}  // namespace ds2p::internal
