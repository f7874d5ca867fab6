#pragma once

#include <ds2p/io/arrays/archive.h>

namespace ds2p::internal {

/// Every dataset of real numbers, and every group that is a sparse matrix as AnnData or 10x Genomics write them. The
/// rows of both are cells. Nothing is followed into another file.
[[nodiscard]] Archive open_hdf5(const std::filesystem::path& path);

}  // namespace ds2p::internal
