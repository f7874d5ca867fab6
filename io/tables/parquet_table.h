#pragma once

#include <string_view>

#include <ds2p/data/model_file.h>
#include <ds2p/io/file_array.h>

namespace ds2p::internal {

/// The columns of a Parquet file that `options` choose. A column of lists of one length, such as embeddings, stands for
/// that many, and the others beside it are taken for labels.
[[nodiscard]] FileArray parse_parquet(std::string_view bytes, const ReadOptions& options);

}  // namespace ds2p::internal
