#pragma once

#include <optional>

#include <ds2p/core/sparse_codes.h>
#include <ds2p/io/arrays/stored_array.h>
#include <ds2p/io/rows/row_labels.h>

namespace ds2p::internal {

/// The numbers of one file, with what it says about them.
struct FileArray {
  StoredArray dense = {};
  std::optional<SparseCodes> sparse = std::nullopt;  ///< In place of `dense`.
  Names names = {};                                  ///< Of the columns, if they have any.
  RowLabels labels = RowLabels();
  Names left_out = {};  ///< Parts of the file, in words.
  /// Whether its first column runs like times or wavelengths do, whether or not that was left out.
  bool begins_with_axis = false;

  [[nodiscard]] std::vector<int64_t> shape() const {
    return sparse ? std::vector{sparse->rows(), sparse->atoms} : dense.stored.sizes().vec();
  }
  /// A dense copy, in the array's own type.
  [[nodiscard]] at::Tensor read() const { return sparse ? sparse->to_dense() : dense.read(); }
};

}  // namespace ds2p::internal
