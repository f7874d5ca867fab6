#pragma once

#include <filesystem>

#include <ds2p/core/model.h>
#include <ds2p/data/preprocessing.h>
#include <ds2p/data/reading.h>

namespace ds2p {

/// What a model file holds: the model, and what was done to the signals that it learnt from.
struct SavedModel {
  Model model;
  Preprocessing preprocessing = {};
  InputRecord reading = {};
};

/// Writes safetensors, atomically: `dictionary.1` … `dictionary.L`, with the settings in the metadata.
void save_model(const std::filesystem::path& path, const SavedModel& saved);

/// Reads what `save_model` wrote, or a safetensors file with just the dictionaries. Half precision becomes float32.
[[nodiscard]] SavedModel load_model(const std::filesystem::path& path);

/// Checks dictionaries that came from a file, and gives them one type, float32 or float64.
[[nodiscard]] Model model_from(Dictionaries dictionaries);

}  // namespace ds2p
