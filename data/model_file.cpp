#include <ds2p/data/model_file.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/storage/format_version.h>
#include <ds2p/core/text/options_json.h>
#include <ds2p/data/safetensors.h>
#include <ds2p/data/storage/statistics.h>

namespace ds2p {

using namespace internal;

namespace {

constexpr int64_t kFormatVersion = 3;
constexpr const char* kVersionKey = "ds2p.format_version";
constexpr const char* kSettingsKey = "ds2p.settings";

struct Settings {
  std::optional<EncoderOptions> encoder;
  std::vector<Span> spans;
  PreprocessingOptions preprocessing;
  InputRecord reading;
  std::optional<int64_t> budget;

  static void describe(auto& field) {
    field("encoder", &Settings::encoder, Any{}, "How the model encodes.");
    field("spans", &Settings::spans, Any{}, "The layers that each dictionary stands for.");
    field("preprocessing", &Settings::preprocessing, Any{}, "What is done to signals first.");
    field("reading", &Settings::reading, Any{}, "How its data was read from files.");
    field("budget", &Settings::budget, AtLeast{1}, "The mean non-zeros of a code that it was trained to.");
  }
};

std::string statistic_name(const Statistic& statistic) { return fmt::format("preprocessing.{}", statistic.name); }
std::string dictionary_name(size_t index) { return fmt::format("dictionary.{}", index + 1); }

Dictionaries read_dictionaries(const Safetensors& file) {
  const auto count =
      std::ranges::count_if(file.tensors, [](const auto& entry) { return entry.first.starts_with("dictionary."); });
  Dictionaries dictionaries;
  while (std::ssize(dictionaries) < std::max<int64_t>(count, 1)) {
    const std::string name = dictionary_name(dictionaries.size());
    require(file.tensors.contains(name), "it has no tensor {}; layers are numbered from 1, the deepest", name);
    dictionaries.push_back(file.tensors.at(name));
  }
  return dictionaries;
}

void check_spans(const Model& model) {
  require(model.spans.empty() || std::ssize(model.spans) == model.depth(), "its spans do not match its dictionaries");
  for (int64_t l = 0; l < model.depth(); ++l) {
    const Span span = model.span(l);
    require(span.first <= span.last && (l == 0 || model.span(l - 1).last + 1 == span.first),
            "its spans do not follow on");
  }
}

// The shape of each statistic that the `steps` need.
std::map<std::string, std::vector<int64_t>> needed_statistics(const PreprocessingOptions& steps, int64_t features,
                                                              const Safetensors& file) {
  std::map<std::string, std::vector<int64_t>> shapes;
  if (steps.centre) shapes["mean"] = {features};
  if (steps.normalise) shapes["least_norm"] = {};
  if (steps.normalise && file.tensors.contains("preprocessing.offset")) shapes["offset"] = {features};
  if (!steps.whiten) return shapes;
  if (const auto spreads = file.tensors.find("preprocessing.spreads"); spreads != file.tensors.end()) {
    shapes["spreads"] = {spreads->second.numel()};
    shapes["axes"] = {spreads->second.numel() - 1, features};
  } else {
    shapes["whitening"] = shapes["unwhitening"] = {features, features};
  }
  return shapes;
}

SavedModel interpret(const Safetensors& file) {
  Settings settings;
  if (file.metadata.contains(kVersionKey)) {
    check_format_version(file.metadata.at(kVersionKey), kFormatVersion);
    require(file.metadata.contains(kSettingsKey), "its metadata lacks {}", kSettingsKey);
    const Json json = parse_json(file.metadata.at(kSettingsKey), kSettingsKey);
    settings = parse_options<Settings>(json, kSettingsKey);
    // Versions 1 and 2 kept the budget among OMP's options, whatever the coder.
    if (!json.contains("budget") && settings.encoder) settings.budget = settings.encoder->omp.sparsity;
  }
  SavedModel saved{model_from(read_dictionaries(file))};
  saved.model.encoder = settings.encoder;
  saved.model.spans = settings.spans;
  saved.model.budget = settings.budget;
  Preprocessing steps{};
  steps.options = settings.preprocessing;
  check_spans(saved.model);
  const int64_t features = saved.model.features();
  require(settings.preprocessing.suits(features), "its patch size does not match its atoms");
  const auto shapes = needed_statistics(settings.preprocessing, features, file);
  for (const Statistic& statistic : kStatistics) {
    if (!shapes.contains(statistic.name)) continue;
    const std::string name = statistic_name(statistic);
    const auto found = file.tensors.find(name);
    require(found != file.tensors.end() && found->second.sizes() == shapes.at(statistic.name),
            "the tensor {} is missing or has the wrong shape", name);
    check_finite(found->second.reshape({1, -1}), name);
    steps.*statistic.tensor = found->second.to(at::kDouble);
  }
  return {saved.model, steps, settings.reading};
}

}  // namespace

SavedModel::SavedModel(Model learnt, Preprocessing steps, InputRecord files)
    : model(std::move(learnt)), reading(std::move(files)) {
  if (const Preprocessing& own = preprocessing_of(model); own.options == PreprocessingOptions{.centre = true})
    steps = steps.with_offset(own.mean);
  model.preprocessing = std::make_shared<const Preprocessing>(std::move(steps));
}

Model model_from(Dictionaries dictionaries) {
  const bool wide =
      std::ranges::any_of(dictionaries, [](const at::Tensor& layer) { return layer.scalar_type() == at::kDouble; });
  Model model = Model{std::move(dictionaries)}.to(wide ? at::kDouble : at::kFloat);
  check_stack(model.dictionaries);
  for (size_t l = 0; l < model.dictionaries.size(); ++l) check_finite(model.dictionaries[l], dictionary_name(l));
  return model;
}

void save_model(const std::filesystem::path& path, const SavedModel& saved) {
  check_stack(saved.model.dictionaries);
  Safetensors file;
  for (size_t l = 0; l < saved.model.dictionaries.size(); ++l)
    file.tensors[dictionary_name(l)] = saved.model.dictionaries[l];
  for (const Statistic& statistic : kStatistics) {
    if (const at::Tensor& tensor = preprocessing_of(saved.model).*statistic.tensor; tensor.defined())
      file.tensors[statistic_name(statistic)] = tensor;
  }
  file.metadata[kVersionKey] = std::to_string(kFormatVersion);
  file.metadata[kSettingsKey] =
      compact(as_json(Settings{saved.model.encoder, saved.model.spans, preprocessing_of(saved.model).options,
                               saved.reading, saved.model.budget}));
  write_safetensors(path, file);
}

SavedModel load_model(const std::filesystem::path& path) {
  const Safetensors file = read_safetensors(path);
  return in_context(path.string(), [&] { return interpret(file); });
}

}  // namespace ds2p
