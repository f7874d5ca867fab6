#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ds2p::internal {

using Names = std::vector<std::string>;

/// Text about each sample, such as its name and its class: a few cells for each row.
class RowLabels {
 public:
  /// `headings` names a row's cells. With none, there are no labels.
  explicit RowLabels(Names headings = {}) : headings_(std::move(headings)) {}
  /// One cell for each row.
  RowLabels(const std::string& heading, const Names& cells);
  /// A line of a text file for each of so many `rows`.
  [[nodiscard]] static RowLabels of_file(const std::filesystem::path& path, int64_t rows);

  [[nodiscard]] const Names& headings() const { return headings_; }
  [[nodiscard]] int64_t rows() const { return headings_.empty() ? 0 : std::ssize(ends_) / std::ssize(headings_); }
  [[nodiscard]] std::string_view at(int64_t row, size_t cell) const;
  /// A row's cells as one short line of valid UTF-8.
  [[nodiscard]] std::string caption(int64_t row) const;

  /// Cells come row by row.
  void add(std::string_view cell);
  /// Cells are matched by their headings, and are empty where `later` has none.
  void append(const RowLabels& later, int64_t rows);
  void drop_last_row() { ends_.resize(ends_.size() - headings_.size()); }

 private:
  Names headings_;
  std::string text_;
  std::vector<size_t> ends_;
};

}  // namespace ds2p::internal
