#pragma once

#include <filesystem>

#include <ds2p/core/model.h>
#include <ds2p/data/preprocessing.h>
#include <ds2p/data/reading.h>

namespace ds2p {

/// What a model file holds: the model, and how the files that it learnt from were read.
struct SavedModel {
  SavedModel(Model whole = {}) : model(std::move(whole)) {}
  /// For a model that was `learnt` from signals that had been through these `steps`.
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
