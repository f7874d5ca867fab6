#include <algorithm>
#include <cmath>
#include <map>

#include <ATen/ATen.h>
#include <arrow/api.h>
#include <arrow/compute/cast.h>
#include <arrow/csv/parser.h>
#include <arrow/io/memory.h>
#include <parquet/arrow/reader.h>

#include <ds2p/core/error.h>
#include <ds2p/io/tables/arrow_module.h>

namespace ds2p::internal {
namespace {

using arrow::csv::BlockParser;
using arrow::csv::ParseOptions;

void check(const arrow::Status& status) {
  if (!status.ok()) refuse("it cannot be read: {}", status.message());
}

template <typename T>
T checked(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

std::string_view text_of(const uint8_t* data, uint32_t size) { return {reinterpret_cast<const char*>(data), size}; }

void take_odd_row(std::string_view row, const ParseOptions& options, const std::function<void(Cells)>& take) {
  BlockParser parser(arrow::system_memory_pool(), options, -1, -1, 1);
  uint32_t used = 0;
  check(parser.ParseFinal(row, &used));
  std::vector<std::string_view> cells;
  if (parser.num_rows() > 0) {
    check(parser.VisitLastRow([&](const uint8_t* data, uint32_t size, bool /*quoted*/) {
      cells.push_back(text_of(data, size));
      return arrow::Status::OK();
    }));
  }
  take(cells);
}

// Arrow splits rows of one width, and hands back the others whole.
size_t split_some(std::string_view text, const ParseOptions& options, size_t width, bool end,
                  const std::function<void(Cells)>& take) {
  constexpr size_t kCellsAtOnce = 1 << 13;
  std::map<int64_t, std::string_view> odd;
  ParseOptions collecting = options;
  collecting.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
    odd[row.number] = row.text;
    return arrow::csv::InvalidRowResult::Skip;
  };
  BlockParser parser(arrow::system_memory_pool(), collecting, width, 1, std::max<size_t>(kCellsAtOnce / width, 1));
  uint32_t used = 0;
  check(end ? parser.ParseFinal(text, &used) : parser.Parse(text, &used));
  std::vector<std::string_view> cells(parser.num_rows() * width);
  for (size_t column = 0; column < width; ++column) {
    size_t place = column;
    check(parser.VisitColumn(column, [&](const uint8_t* data, uint32_t size, bool /*quoted*/) {
      cells[std::exchange(place, place + width)] = text_of(data, size);
      return arrow::Status::OK();
    }));
  }
  auto next_odd = odd.begin();
  for (size_t row = 1, place = 0; next_odd != odd.end() || place < cells.size(); ++row) {
    if (next_odd != odd.end() && (std::cmp_equal(next_odd->first, row) || place == cells.size())) {
      take_odd_row((next_odd++)->second, options, take);
    } else {
      take(Cells(cells).subspan(std::exchange(place, place + width), width));
    }
  }
  return used;
}

std::shared_ptr<arrow::DataType> element_type(const arrow::Field& field) {
  return arrow::is_list(field.type()->id()) ? field.type()->field(0)->type() : field.type();
}

// [rows, 1], or [rows, length] for lists.
at::Tensor values_of(std::shared_ptr<arrow::Array> column, const std::string& name, at::ScalarType dtype) {
  const int64_t rows = column->length();
  const auto type = dtype == at::kFloat ? arrow::float32() : arrow::float64();
  const auto cast = [&](const std::shared_ptr<arrow::DataType>& to) {
    return checked(arrow::compute::Cast(*column, to, arrow::compute::CastOptions::Unsafe()));
  };
  if (arrow::is_list(column->type_id())) {
    const auto lists = std::static_pointer_cast<arrow::LargeListArray>(cast(arrow::large_list(type)));
    for (int64_t row = 0; row < rows; ++row) {
      require(lists->IsValid(row) && lists->value_length(row) == lists->value_length(0),
              "the lists in its column {} differ in length, or one is missing: remove those rows", name);
    }
    column = checked(lists->Flatten());
  }
  column = cast(type);
  const at::Tensor values = at::empty({column->length()}, dtype);
  if (values.numel() > 0) {
    std::copy_n(column->data()->GetValues<char>(1, column->offset() * values.element_size()), values.nbytes(),
                static_cast<char*>(values.data_ptr()));
  }
  for (int64_t place = 0; column->null_count() > 0 && place < column->length(); ++place) {
    if (column->IsNull(place)) values[place] = NAN;
  }
  return values.view({rows, values.numel() / rows});
}

class ArrowParquet : public ParquetFile {
 public:
  explicit ArrowParquet(std::string_view bytes) {
    const auto file = std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes));
    parquet::ReaderProperties properties(arrow::system_memory_pool());
    properties.set_page_checksum_verification(true);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(file, properties));
    reader_ = checked(builder.memory_pool(arrow::system_memory_pool())->Build());
    check(reader_->GetSchema(&schema_));
  }

  [[nodiscard]] std::vector<Field> fields() const override {
    std::vector<Field> all;
    for (const auto& field : schema_->fields()) {
      const arrow::Type::type id = element_type(*field)->id();
      all.push_back({field->name(), arrow::is_numeric(id) || arrow::is_decimal(id) || id == arrow::Type::BOOL,
                     arrow::is_list(field->type()->id())});
    }
    return all;
  }

  void read(const std::vector<size_t>& features, const std::vector<size_t>& labels, const TakeBatch& take) override {
    constexpr int64_t kBatchRows = 2048;
    const bool narrow = std::ranges::all_of(features, [&](size_t field) {
      const auto type = element_type(*schema_->field(field));
      return type->id() == arrow::Type::FLOAT || type->bit_width() <= 16;
    });
    reader_->set_batch_size(kBatchRows);
    const auto batches = checked(reader_->GetRecordBatchReader());
    for (const auto& next : *batches) {
      const auto batch = checked(next);
      check(batch->ValidateFull());
      if (batch->num_rows() == 0) continue;
      std::vector<at::Tensor> columns;
      columns.reserve(features.size());
      for (const size_t field : features)
        columns.push_back(
            values_of(batch->column(field), batch->column_name(field), narrow ? at::kFloat : at::kDouble));
      take(at::cat(columns, 1), cells_of(*batch, labels));
    }
  }

 private:
  // Empty for what has no plain text, such as a picture.
  static std::vector<std::string> cells_of(const arrow::RecordBatch& batch, const std::vector<size_t>& fields) {
    std::vector<std::string> cells(batch.num_rows() * fields.size());
    for (size_t i = 0; i < fields.size(); ++i) {
      const auto text = arrow::compute::Cast(*batch.column(fields[i]), arrow::large_utf8());
      for (int64_t row = 0; text.ok() && row < batch.num_rows(); ++row)
        cells[row * fields.size() + i] = static_cast<const arrow::LargeStringArray&>(**text).GetView(row);
    }
    return cells;
  }

  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<arrow::Schema> schema_;
};

class Module : public ArrowModule {
 public:
  size_t split_rows(std::string_view text, Dialect dialect, size_t width, bool end,
                    const std::function<void(Cells)>& take) const override {
    ParseOptions options;
    options.delimiter = dialect.separator;
    options.quoting = dialect.quotes && text.contains('"');
    options.ignore_empty_lines = false;
    size_t used = 0;
    while (used < text.size()) {
      // Arrow would give an empty line all its cells.
      const bool empty = text[used] == '\n' || text[used] == '\r';
      if (empty) take({});
      const size_t line_end = text.substr(used).starts_with("\r\n") ? 2 : 1;
      const size_t more = empty ? line_end : split_some(text.substr(used), options, width, end, take);
      if (more == 0) break;
      used += more;
    }
    return used;
  }

  [[nodiscard]] std::unique_ptr<ParquetFile> open_parquet(std::string_view bytes) const override {
    return std::make_unique<ArrowParquet>(bytes);
  }
};

}  // namespace

const ArrowModule* ds2p_arrow_module() {
  static const Module module;
  return &module;
}

}  // namespace ds2p::internal
