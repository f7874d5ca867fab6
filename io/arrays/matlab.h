#pragma once

#include <ds2p/io/arrays/archive.h>

namespace ds2p::internal {

/// Every real matrix of a MAT-file of any version, dense or sparse, and the dense ones in its structures.
[[nodiscard]] Archive open_matlab(const std::filesystem::path& path);

}  // namespace ds2p::internal
