#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ds2p/core/model.h>
#include <ds2p/core/options.h>
#include <ds2p/data/preprocessing.h>

namespace ds2p {

enum class Decimal : uint8_t { kPoint, kComma };
constexpr std::array<std::string_view, 2> names(Decimal /*tag*/) { return {"point", "comma"}; }

/// Where in a user's file the samples are. What is left out is judged from the file.
struct ReadOptions {
  std::vector<std::string> columns = {};
  std::vector<std::string> drop_columns = {};
  std::optional<int64_t> header_rows = std::nullopt;
  std::optional<Decimal> decimal = std::nullopt;
  std::optional<bool> transpose = std::nullopt;
  std::optional<int64_t> feature_axes = std::nullopt;

  static void describe(auto& field) {
    using Self = ReadOptions;
    field("columns", &Self::columns, Any{}, "The columns to read, by name or counted from 1, as in \"mass,3-7\".");
    field("drop_columns", &Self::drop_columns, Any{}, "Columns to leave out, beside those of text or labels.");
    field("header_rows", &Self::header_rows, Between{0, 10000}, "How many rows of a table stand above its data.");
    field("decimal", &Self::decimal, Any{}, "A table's decimal mark, point or comma. The other then groups thousands.");
    field("transpose", &Self::transpose, Any{}, "Samples are columns.");
    field("feature_axes", &Self::feature_axes, Between{1, 32},
          "How many of an array's last axes are the features. Left out, all but the first.");
  }

  [[nodiscard]] bool picks_columns() const { return !columns.empty() || !drop_columns.empty(); }
  bool operator==(const ReadOptions&) const = default;
};

/// How a model's training data was read, so that other files can be read alike.
struct InputRecord {
  ReadOptions options = {};
  std::vector<std::string> feature_names = {};

  static void describe(auto& field) {
    field("options", &InputRecord::options, Any{}, "The flags that the data was read with.");
    field("feature_names", &InputRecord::feature_names, Any{}, "The name of each feature, if the data gave any.");
  }
};

/// What a model file holds: the model, and how the files that it learnt from were read.
struct SavedModel {
  SavedModel(Model whole = {}) : model(std::move(whole)) {}
  /// For a model that was `learnt` from signals that had been through these `steps`. An offset that it found is added
  /// to them.
  SavedModel(Model learnt, Preprocessing steps, InputRecord files = {});

  Model model;
  InputRecord reading;
};

/// Writes safetensors, atomically: `dictionary.1` … `dictionary.L`, with the settings in the metadata.
void save_model(const std::filesystem::path& path, const SavedModel& saved);

/// Reads what `save_model` wrote, or a safetensors file with just the dictionaries. Half precision becomes float32.
[[nodiscard]] SavedModel load_model(const std::filesystem::path& path);

/// Checks dictionaries that came from a file, and gives them one type, float32 or float64.
[[nodiscard]] Model model_from(Dictionaries dictionaries);

}  // namespace ds2p
