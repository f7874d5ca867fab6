#include <ds2p/io/rows/row_labels.h>

#include <algorithm>
#include <sstream>

#include <ds2p/core/error.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {

RowLabels::RowLabels(const std::string& heading, const Names& cells) {
  if (!cells.empty()) headings_ = {heading};
  for (const std::string& cell : cells) add(cell);
}

RowLabels RowLabels::of_file(const std::filesystem::path& path, int64_t rows) {
  RowLabels labels({"label"});
  const DecodedText text(path);
  std::istringstream lines{std::string(text.view())};
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (labels.rows() < rows || !line.empty()) labels.add(line);
  }
  require(labels.rows() == rows, "{} has {} lines, but the data has {} samples: give a line for each", path.string(),
          labels.rows(), rows);
  return labels;
}

std::string_view RowLabels::at(int64_t row, size_t cell) const {
  const size_t index = row * headings_.size() + cell;
  const size_t begin = index == 0 ? 0 : ends_.at(index - 1);
  return std::string_view(text_).substr(begin, ends_.at(index) - begin);
}

std::string RowLabels::caption(int64_t row) const {
  constexpr size_t kMostBytes = 60;
  std::string line;
  for (size_t cell = 0; cell < headings_.size(); ++cell) (line += cell > 0 ? ", " : "") += at(row, cell);
  return valid_utf8(line.substr(0, kMostBytes));
}

void RowLabels::add(std::string_view cell) {
  text_.resize(ends_.empty() ? 0 : ends_.back());
  ends_.push_back((text_ += cell).size());
}

void RowLabels::append(const RowLabels& later, int64_t rows) {
  if (headings_.empty()) return;
  const bool alike = later.headings_ == headings_;
  for (int64_t row = 0; row < rows; ++row) {
    for (size_t cell = 0; cell < headings_.size(); ++cell) {
      const size_t place = alike ? cell : std::ranges::find(later.headings_, headings_[cell]) - later.headings_.begin();
      add(place < later.headings_.size() ? later.at(row, place) : "");
    }
  }
}

}  // namespace ds2p::internal
