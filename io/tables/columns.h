/// Which columns are features, and which only say what a sample is.
#pragma once

#include <span>

#include <ds2p/data/model_file.h>
#include <ds2p/io/rows/row_labels.h>

namespace ds2p::internal {

struct Column {
  enum class Holds : uint8_t { kNumbers, kLabels, kNothing };

  std::string name;  ///< Empty if it has none.
  Holds holds = Holds::kNumbers;
};

/// Columns are counted from 0 here.
struct ColumnChoice {
  std::vector<size_t> features;
  std::vector<size_t> labels;
  Names feature_names;  ///< Empty if the columns have none.
  Names label_names;
  std::optional<std::string> left_out;  ///< In words.
};

/// Leaves out what `options` drop and, unless they list the columns, those of labels or with a label's name.
[[nodiscard]] ColumnChoice choose_columns(std::span<const Column> columns, const ReadOptions& options);

/// Refuses a few features, such as a target, whose names break the series of all the others: wl1, wl2, …
void refuse_strangers(const Names& features);

}  // namespace ds2p::internal
