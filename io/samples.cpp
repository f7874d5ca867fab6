#include <ds2p/io/samples.h>

#include <algorithm>
#include <map>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/text/options_json.h>
#include <ds2p/core/text/wording.h>
#include <ds2p/data/storage/mapped_file.h>
#include <ds2p/io/arrays/archive.h>
#include <ds2p/io/arrays/npy.h>
#include <ds2p/io/file_kinds.h>
#include <ds2p/io/folders.h>
#include <ds2p/io/images/image_file.h>
#include <ds2p/io/rows/arrange.h>
#include <ds2p/io/rows/joined_rows.h>
#include <ds2p/io/tables/columns.h>
#include <ds2p/io/tables/parquet_table.h>
#include <ds2p/io/tables/text_table.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

bool is_table(const fs::path& file) {
  return kind_of_file(file) == FileKind::kText || kind_of_file(file) == FileKind::kParquet;
}

// A pixel with no data in some band becomes a row of zeros, which training leaves out.
FileArray array_of_image(const fs::path& path) {
  ImageFile file = open_image_file(path);
  int64_t gaps = 0;
  for (Image& page : file.pages) {
    page.alpha = at::Tensor();
    if (!page.no_data) continue;
    const at::Tensor missing = page.missing().any(2, /*keepdim=*/true);
    gaps += missing.count_nonzero().item<int64_t>();
    page.pixels = page.pixels.to(at::kDouble).masked_fill(missing, 0);
  }
  FileArray array{{in_context(path.string(), [&] { return as_array(file.pages); })}};
  if (gaps > 0) array.left_out.push_back(counted(gaps, "pixel") + " with no data, which read as zeros");
  return array;
}

Samples open_file(const fs::path& file, const ReadOptions& options, const Names& expected, bool among_others) {
  FileArray array = read_array(file, options);
  return in_context(file.string(), [&] {
    const bool settled = options.picks_columns() || options.transpose;
    require(settled || !among_others || !array.begins_with_axis || array.shape().at(1) > 2,
            "it could be one signal, with a value in each row: pass --columns 2 --transpose for that, or --columns 1- "
            "for a sample in each row");
    if (is_table(file) && !settled && expected.empty()) refuse_strangers(array.names);
    Samples samples = arrange(std::move(array), options, /*columns_chosen=*/is_table(file));
    match_names(samples, expected, /*by_place=*/!options.columns.empty());
    return samples;
  });
}

// Each remark once, with the files that it is about.
Names summary_of(const std::vector<std::pair<std::string, Names>>& remarks, size_t files) {
  constexpr size_t kShown = 6;
  Names lines;
  for (const auto& [remark, names] : std::span(remarks).first(std::min(remarks.size(), kShown)))
    lines.push_back(fmt::format("in {}, {}", names.size() == files ? "each" : some_of(names), remark));
  if (remarks.size() > kShown) lines.push_back(fmt::format("{} more such remarks", remarks.size() - kShown));
  return lines;
}

Samples open_folder(const fs::path& folder, const ReadOptions& options, Names expected) {
  Samples all{at::empty({0, 0})};
  const std::vector<fs::path> files = data_files(folder, [&](const std::string& note) { all.remarks.push_back(note); });
  JoinedRows joined(std::ssize(files));
  std::vector<std::pair<std::string, Names>> remarks;
  std::map<std::string, size_t> places;
  for (const fs::path& file : files) {
    const std::string name = file.lexically_relative(folder);
    Samples part = open_file(file, options, expected, files.size() > 1);
    joined.add(part.rows, file.string());
    all.rearranged = all.rearranged || part.rearranged;
    if (part.rows.size() == 1) part.labels = RowLabels("file", {name});
    if (file == files.front()) all.labels = RowLabels(part.labels.headings());
    all.labels.append(part.labels, part.rows.size());
    if (expected.empty()) expected = part.names;
    for (const std::string& remark : part.remarks) {
      const auto [place, added] = places.emplace(remark, remarks.size());
      if (added) remarks.emplace_back(remark, Names());
      remarks[place->second].second.push_back(name);
    }
  }
  all.rows = joined.finish();
  if (std::ssize(expected) == all.rows.features()) all.names = std::move(expected);
  std::ranges::move(summary_of(remarks, files.size()), std::back_inserter(all.remarks));
  return all;
}

}  // namespace

std::string Samples::in_words() const {
  return fmt::format("{} of {}{}{}", counted(rows.size(), "signal"), counted(rows.features(), "feature"),
                     remarks.empty() ? "" : "; ", fmt::join(remarks, "; "));
}

FileArray read_array(const fs::path& path, const ReadOptions& options) {
  check_format(path);
  const FileKind kind = kind_of_file(path);
  require(kind == FileKind::kText || !(options.header_rows || options.decimal),
          "--header-rows and --decimal are for tables of text, which {} is not: leave them out", path.string());
  if (kind == FileKind::kText) {
    const DecodedText text(path);
    return in_context(path.string(), [&] { return parse_table(text.view(), options); });
  }
  if (kind == FileKind::kParquet) {
    const at::Tensor bytes = map_file(path);
    return in_context(path.string(), [&] { return parse_parquet(bytes_of(bytes), options); });
  }
  if (kind == FileKind::kImage) return array_of_image(path);
  return kind == FileKind::kNpy ? FileArray{locate_npy(map_file(path), path.string())} : read_archived(path);
}

Samples open_samples(const fs::path& path, const ReadOptions& options, const Names& expected) {
  if (fs::is_directory(path)) return open_folder(path, options, expected);
  Samples samples = open_file(data_files(path).front(), options, expected, false);
  const auto [count, features] = std::pair(samples.rows.size(), samples.rows.features());
  if (count < features && count > 1 && !options.transpose && !options.feature_axes && expected.empty())
    samples.remarks.push_back(fmt::format("--transpose would read {} signals of {} features", features, count));
  return samples;
}

Samples open_samples_like(const InputRecord& training, int64_t features, const fs::path& path, ReadOptions& flags) {
  ReadOptions alike = training.options;
  if (flags.picks_columns()) alike.columns = alike.drop_columns = {};
  const Json given = as_json(flags);
  for (const auto& flag : given.items()) {
    if (!flag.value().empty()) read_json(Json{{flag.key(), flag.value()}}, alike);
  }
  if (alike == flags) return open_samples(path, flags, training.feature_names);
  Names faults;
  for (const ReadOptions& options : {alike, flags}) {
    try {
      Samples samples = open_samples(path, options, training.feature_names);
      require(samples.rows.features() == features, "{} has {} features, but the model has {}", path.string(),
              samples.rows.features(), features);
      if (options != flags) samples.remarks.emplace_back("read with the flags that the model was trained with");
      flags = options;
      return samples;
    } catch (const InputError& error) {
      faults.emplace_back(error.what());
    }
  }
  require(faults[0] == faults[1], "{}\nWith the flags that the model was trained with, {}", faults[1], faults[0]);
  throw InputError(faults[0]);
}

}  // namespace ds2p::internal
