#include <ds2p/io/rows/arrange.h>

#include <algorithm>
#include <map>
#include <numeric>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/text/wording.h>
#include <ds2p/io/tables/cells.h>
#include <ds2p/io/tables/columns.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {
namespace {

at::Tensor as_indices(const std::vector<size_t>& places) {
  return at::tensor(std::vector<int64_t>(places.begin(), places.end()));
}

// Passes that skip the zeros pay only if there are many.
Source rows_of(const SparseCodes& matrix) {
  constexpr int64_t kLeastFeatures = 256;
  constexpr double kLargestShare = 0.1;
  if (matrix.atoms < kLeastFeatures || matrix.mean_nonzeros() > kLargestShare * matrix.atoms) return matrix.as_source();
  return Source::sparse(matrix.rows(), matrix.atoms,
                        [matrix](const at::Tensor& picked) { return matrix.select(picked); });
}

Source with_features(const Source& rows, const at::Tensor& features) {
  if (rows.is_sparse()) return rows_of(rows.sparse_slice(0, rows.size()).transposed().select(features).transposed());
  return {rows.size(), features.size(0),
          [=](const at::Tensor& picked) { return rows.rows(picked).index_select(1, features); }};
}

Source signals_of(const FileArray& array, int64_t sample_axes, bool transposed) {
  if (array.sparse) return rows_of(transposed ? array.sparse->transposed() : *array.sparse);
  if (!transposed) return array.dense.as_signals(sample_axes);
  std::vector<int64_t> axes(array.dense.stored.dim());
  std::ranges::iota(axes, 0);
  std::ranges::rotate(axes, axes.begin() + sample_axes);
  return StoredArray{array.dense.stored.permute(axes), array.dense.big_endian}.as_signals(std::ssize(axes) -
                                                                                          sample_axes);
}

int64_t sample_axes_of(const FileArray& array, const ReadOptions& options, Names& remarks) {
  const std::vector<int64_t> shape = array.shape();
  const int64_t axes = std::ssize(shape);
  require(options.feature_axes <= axes && axes > 0, "it has only {} axes, so fewer must be the features", axes);
  require(!array.sparse || options.feature_axes.value_or(1) == 1, "a sparse matrix has one axis of features");
  require(axes > 1 || options.feature_axes,
          "it has one axis, but signals need two, [samples, features]: pass --feature-axes 1 to read it as a single "
          "signal, or reshape it into rows");
  if (axes > 2 && !options.feature_axes) {
    remarks.push_back(fmt::format("the array is {}, and --feature-axes 1 would read {} signals of {} features",
                                  fmt::join(shape, " × "), c10::multiply_integers(shape.begin(), shape.end() - 1),
                                  shape.back()));
  }
  return axes - options.feature_axes.value_or(axes - 1);
}

// Names are the same in any letter case, and numbers in any spelling.
std::string key_of(const std::string& name) {
  const std::optional<double> number = parse_number(name);
  return number ? fmt::to_string(*number) : lower_case(name);
}

}  // namespace

Samples arrange(FileArray array, const ReadOptions& options, bool columns_chosen) {
  Names remarks;
  const bool transposed = options.transpose.value_or(false);
  const int64_t sample_axes = sample_axes_of(array, options, remarks);
  Samples samples{signals_of(array, sample_axes, transposed)};
  if (options.picks_columns() && !columns_chosen) {
    std::vector<Column> columns(transposed ? samples.rows.size() : samples.rows.features());
    for (size_t column = 0; column < std::min(array.names.size(), columns.size()); ++column)
      columns[column].name = array.names[column];
    ReadOptions listed = options;
    if (listed.columns.empty()) listed.columns = {"1-"};
    const ColumnChoice choice = choose_columns(columns, listed);
    const at::Tensor picked = as_indices(choice.features);
    samples.rows = transposed ? samples.rows.subset(picked) : with_features(samples.rows, picked);
    array.names = choice.feature_names;
    if (choice.left_out) array.left_out.push_back(*choice.left_out);
  }
  if (!array.left_out.empty()) samples.remarks.push_back("left out " + some_of(array.left_out));
  std::ranges::move(remarks, std::back_inserter(samples.remarks));
  if (sample_axes != 1) return samples;
  if (transposed) {
    for (int64_t row = 0; row < array.labels.rows(); ++row) samples.names.emplace_back(array.labels.at(row, 0));
    samples.labels = RowLabels("sample", array.names);
  } else {
    samples.names = std::move(array.names);
    samples.labels = std::move(array.labels);
  }
  std::ranges::transform(samples.names, samples.names.begin(), valid_utf8);
  return samples;
}

void match_names(Samples& samples, const Names& expected, bool by_place) {
  if (expected.empty() || samples.names.empty() || samples.names == expected) return;
  std::multimap<std::string, size_t> unused;
  for (size_t place = 0; place < samples.names.size(); ++place) unused.emplace(key_of(samples.names[place]), place);
  std::vector<size_t> places;
  Names missing;
  for (const std::string& name : expected) {
    const auto [first, end] = unused.equal_range(key_of(name));
    if (first == end) {
      missing.push_back(name);
      continue;
    }
    places.push_back(unused.extract(first).mapped());
  }
  if (!missing.empty()) {
    // Numbers for names, none of them known, may be a sample that was taken for a heading.
    require(by_place || (places.empty() && !parse_number(samples.names.back())),
            "it lacks the {}: add {}, or take features by their place with --columns 1-", listed("feature", missing),
            missing.size() > 1 ? "them" : "it");
    samples.remarks.push_back(
        fmt::format("features are taken by their place, since {} is not among their names", missing.front()));
    return;
  }
  Names others;
  for (const auto& [key, place] : unused) others.push_back(samples.names[place]);
  if (!others.empty()) samples.remarks.push_back(listed("left out the extra feature", others));
  if (!std::ranges::is_sorted(places)) samples.remarks.emplace_back("features are matched by name");
  samples.rearranged = !others.empty() || !std::ranges::is_sorted(places);
  if (samples.rearranged) samples.rows = with_features(samples.rows, as_indices(places));
  samples.names = expected;
}

}  // namespace ds2p::internal
