#include <ds2p/io/tables/parquet_table.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <ds2p/core/text/wording.h>
#include <ds2p/io/rows/spool.h>
#include <ds2p/io/tables/arrow_module.h>
#include <ds2p/io/tables/columns.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {

FileArray parse_parquet(std::string_view bytes, const ReadOptions& options) {
  const std::unique_ptr<ParquetFile> file = arrow_module().open_parquet(bytes);
  const std::vector<ParquetFile::Field> fields = file->fields();
  const bool lists = std::ranges::any_of(fields, [](const auto& field) { return field.list && field.numbers; });
  std::vector<Column> columns;
  for (const ParquetFile::Field& field : fields) {
    const bool feature = field.numbers && field.list == lists;
    columns.push_back({valid_utf8(field.name), feature ? Column::Holds::kNumbers : Column::Holds::kLabels});
  }
  const ColumnChoice choice = choose_columns(columns, options);
  for (const size_t column : choice.features)
    require(fields[column].numbers, "its column {} does not hold numbers: leave it out of --columns",
            columns[column].name);
  require(!lists || choice.features.size() == 1 || options.picks_columns(),
          "its columns {} each hold lists: choose with --columns", some_of(choice.feature_names));

  FileArray table{.labels = RowLabels(choice.label_names)};
  if (choice.left_out) table.left_out.push_back(*choice.left_out);
  Spool spool;
  at::Tensor first;
  file->read(choice.features, choice.labels, [&](const at::Tensor& values, const Names& labels) {
    if (!first.defined()) first = values;
    require(values.size(1) == first.size(1) && values.size(1) > 0, "its lists are empty, or differ in length");
    spool.append(values);
    for (const std::string& cell : labels) table.labels.add(cell);
  });
  require(first.defined(), "it has no rows");
  table.dense = {spool.values(first.scalar_type()).view({-1, first.size(1)})};
  if (std::ssize(choice.feature_names) == first.size(1)) table.names = choice.feature_names;
  return table;
}

}  // namespace ds2p::internal
