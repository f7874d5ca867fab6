/// What ds2p asks of Apache Arrow. Loading that takes as long as a small job, so it is in a module that is loaded when
/// a table is first read.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

struct Dialect {
  char separator = ',';
  bool quotes = true;
};

using Cells = std::span<const std::string_view>;

class ParquetFile {
 public:
  struct Field {
    std::string name;
    bool numbers;  ///< One in each row, or a list of them.
    bool list;
  };
  /// values [rows, features] float32 or float64, with NaN for a null; and the labels' cells, row by row.
  using TakeBatch = std::function<void(const at::Tensor& values, const std::vector<std::string>& labels)>;

  virtual ~ParquetFile() = default;
  [[nodiscard]] virtual std::vector<Field> fields() const = 0;
  virtual void read(const std::vector<size_t>& features, const std::vector<size_t>& labels, const TakeBatch& take) = 0;
};

class ArrowModule {
 public:
  virtual ~ArrowModule() = default;

  /// Calls `take` on each row of `text`, empty ones included, and returns the bytes that those took up. A row that the
  /// text ends within is left, unless that is the `end` of the table. Rows of the usual `width` are the quickest.
  virtual size_t split_rows(std::string_view text, Dialect dialect, size_t width, bool end,
                            const std::function<void(Cells)>& take) const = 0;

  /// `bytes` must outlive the result.
  [[nodiscard]] virtual std::unique_ptr<ParquetFile> open_parquet(std::string_view bytes) const = 0;
};

[[nodiscard]] const ArrowModule& arrow_module();

extern "C" const ArrowModule* ds2p_arrow_module();

}  // namespace ds2p::internal
