/// Putting a file's samples in rows, and its features in order.
#pragma once

#include <ds2p/io/samples.h>

namespace ds2p::internal {

/// Applies the `options` that any format takes: the columns, unless they have been chosen, the axes and transposition.
[[nodiscard]] Samples arrange(FileArray array, const ReadOptions& options, bool columns_chosen);

/// Where both have names, takes the `expected` features in their order. If some are missing it refuses, unless all are,
/// or the user chose them `by_place`.
void match_names(Samples& samples, const Names& expected, bool by_place);

}  // namespace ds2p::internal
