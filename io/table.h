/// CSV and TSV, as people and their programs save them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <ATen/core/Tensor.h>

namespace ds2p {

struct ParsedTable {
  at::Tensor values;     ///< [rows, columns] float64, finite and read-only.
  std::string left_out;  ///< What was taken for a heading or for row labels, in words. Empty if nothing was.
};

/// Refuses a cell that is empty, text or ambiguous, by its row and column, both counted from 1.
[[nodiscard]] ParsedTable parse_table(std::string_view bytes);
[[nodiscard]] ParsedTable read_table(const std::filesystem::path& path);

}  // namespace ds2p
