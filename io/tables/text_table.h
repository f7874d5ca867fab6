/// CSV and TSV, as people and their programs save them.
#pragma once

#include <string_view>

#include <ds2p/data/model_file.h>
#include <ds2p/io/file_array.h>

namespace ds2p::internal {

/// The columns that `options` choose, as finite float64. Refuses a cell that is empty, text or ambiguous, by its row
/// and column, both counted from 1.
[[nodiscard]] FileArray parse_table(std::string_view text, const ReadOptions& options = {});

}  // namespace ds2p::internal
