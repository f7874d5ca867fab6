/// From a path on a command line to rows of numbers.
#pragma once

#include <filesystem>

#include <ds2p/data/model_file.h>
#include <ds2p/io/file_array.h>

namespace ds2p::internal {

struct Samples {
  Source rows;       ///< They are read on demand.
  Names names = {};  ///< Of the features, if they have any.
  RowLabels labels = RowLabels();
  Names remarks = {};       ///< What was left out, and how else the data could be read.
  bool rearranged = false;  ///< Whether features were moved or left out to match their names.

  /// "50 signals of 600 features", and then the remarks.
  [[nodiscard]] std::string in_words() const;
};

/// The numbers of a file of any format, in their own shape. Of `options`, only a table's are applied.
[[nodiscard]] FileArray read_array(const std::filesystem::path& path, const ReadOptions& options = {});

/// The samples of a file, or of all those in a folder. Features that have names are put in the order of `expected`, or
/// else of the first file's.
[[nodiscard]] Samples open_samples(const std::filesystem::path& path, const ReadOptions& options = {},
                                   const Names& expected = {});

/// For a model of so many `features`. What `flags` leave open is as it was in training, if that gives those features.
/// `flags` become the options that were used.
[[nodiscard]] Samples open_samples_like(const InputRecord& training, int64_t features,
                                        const std::filesystem::path& path, ReadOptions& flags);

}  // namespace ds2p::internal
