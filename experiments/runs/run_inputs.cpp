#include <ds2p/experiments/runs/run_inputs.h>

#include <algorithm>
#include <set>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/random.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/storage/fingerprint.h>
#include <ds2p/data/rows/survey.h>
#include <ds2p/experiments/config/config_keys.h>
#include <ds2p/experiments/same_job.h>
#include <ds2p/io/file_kinds.h>
#include <ds2p/io/inputs.h>
#include <ds2p/io/results/authorship.h>
#include <ds2p/training/recipe/resolve.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kDefaultPatch = 8;
constexpr int64_t kGeneratedHeldOut = 1000;

std::string origin_of(const DataOptions& data) {
  if (!data.generator) return short_name(data.path.value_or(""));
  const GeneratorOptions& made = *data.generator;
  return fmt::format("generated with {} atoms and sparsity {}; {}", fmt::join(made.atoms, ","),
                     fmt::join(made.sparsity, ","), made.snr ? fmt::format("noise at {} dB", *made.snr) : "no noise");
}

// A model's header has room for only so many.
Names names_to_keep(const Names& names) {
  constexpr size_t kMostBytes = 1 << 21;
  size_t bytes = 0;
  for (const std::string& name : names) bytes += name.size() + 1;
  return bytes <= kMostBytes ? names : Names();
}

std::string fingerprint_of(int64_t count, const std::optional<Source>& rows) {
  Fingerprint data;
  if (rows) data.add_rows(*rows);
  return fmt::format("{} rows with the fingerprint {}", count, data.text());
}

}  // namespace

Paths files_read_by(const std::vector<RunConfig>& configs, const std::optional<std::filesystem::path>& file) {
  Paths files;
  // A run may replace the config that ds2p wrote for it.
  if (file && !written_by_ds2p(*file)) files.push_back(*file);
  std::set<std::filesystem::path> data;
  for (const RunConfig& config : configs) {
    if (config.data.path && data.insert(*config.data.path).second)
      std::ranges::copy(files_read_from(*config.data.path), std::back_inserter(files));
    if (config.data.labels) files.push_back(*config.data.labels);
    for (const auto& model : {config.init, config.truth}) {
      if (model) files.push_back(model_file_of(*model));
    }
  }
  return files;
}

Inputs::Inputs(RunConfig config, const TeamPointer& team, const Note& note)
    : config_(std::move(config)), seed_(config_.data.seed.value_or(config_.seed)) {
  const DataOptions& data = config_.data;
  require(data.path || data.generator,
          "there is no data: pass --data, or give data.path or data.generator in a config");
  require(!data.path || !data.generator, "data.path and data.generator are both given: keep one");
  require(!config_.init || !config_.init_snr, "init and init_snr are both given: keep one");
  refuse_unused(unused_keys(data));
  if (config_.init) init_ = open_model(*config_.init);
  const bool images = data.path && !(init_ && init_->reading.options.feature_axes) && holds_images(*data.path, data);
  choose_preprocessing(images);
  open_data(images);
  if (note) note(fmt::format("Data: {}; {}", origin_of(data), read_.in_words()));
  check_same_job(team, compact(as_json(config_)), data_);
  data_ = data_.divided({team, data_.size()});
  if (config_.truth) truth_ = open_model(*config_.truth).model.dictionaries;
  require(!config_.init_snr || !truth_.empty(),
          "init_snr starts near the truth, and none is known: pass --truth, or --set init_snr=null");
}

// A trained model goes on with its own preprocessing, since its atoms mean nothing under another.
void Inputs::choose_preprocessing(bool images) {
  PreprocessingOptions& steps = config_.data.preprocessing;
  const bool inherits =
      init_ && (init_->model.encoder || preprocessing_of(init_->model).options != PreprocessingOptions{});
  if (inherits && steps == PreprocessingOptions{}) steps = preprocessing_of(init_->model).options;
  // Its mean may be an offset that it found unasked.
  if (inherits && preprocessing_of(init_->model).options.centre) steps.centre = true;
  if (images) steps.patch = steps.patch.value_or(kDefaultPatch);
  steps.remove_mean = steps.remove_mean.value_or(images);
  if (!inherits) return;
  require(steps == preprocessing_of(init_->model).options,
          "the starting model was trained with the preprocessing {}, not {}: leave data.preprocessing out, and give "
          "the same kind of data",
          as_json(preprocessing_of(init_->model).options).dump(), as_json(steps).dump());
  inherited_ = preprocessing_of(init_->model);
}

void Inputs::open_data(bool images) {
  DataOptions& data = config_.data;
  const PreprocessingOptions& steps = data.preprocessing;
  if (data.generator) {
    generator_ = in_context("data", [&] { return Generator(*data.generator, seed_); });
    read_ = {generator_->source()};
    truth_ = generator_->truth();
  } else if (const std::filesystem::path path = data.path.value_or(""); images) {
    read_ = open_patches(path, steps.patch.value_or(kDefaultPatch), steps.colour, data.patches, seed_);
  } else {
    read_ = init_ ? open_samples_like(init_->reading, init_->model.features(), path, data) : open_samples(path, data);
  }
  data_ = read_.rows;
  require(data_.size() > 0 && data_.features() > 0, "{} is empty: it has {} rows and {} columns",
          data.path.value_or("").string(), data_.size(), data_.features());
  if (data.labels) read_.labels = RowLabels::of_file(*data.labels, data_.size());
  check_patch(steps, data_.features(), "data.preprocessing");
}

RunConfig Inputs::resolve(RunConfig run) const {
  run.data = config_.data;
  run.data.seed = seed_;
  const Dictionaries start = config_.init_snr ? truth_ : init_.value_or(SavedModel{}).model.dictionaries;
  if (const auto& generator = config_.data.generator; generator && !init_) {
    if (run.atoms.empty()) run.atoms = generator->atoms;
  }
  if (const auto& generator = config_.data.generator; generator && run.sparsity.empty() && !run.explain)
    run.sparsity = generator->sparsity;
  if (init_ && run.sparsity.empty() && !run.explain) run.sparsity = init_->model.sparsity();
  static_cast<LearnOptions&>(run) =
      internal::resolve(with_patch_grid(run, run.data.preprocessing), data_.features(), start);
  check_truth(truth_, run, data_.features());
  if (!run.name) run.name = name_of(run.method);
  return run;
}

Problem Inputs::split(const Survey& found, int64_t least_samples) const {
  const std::optional<int64_t>& asked = config_.data.held_out;
  if (generator_) {
    const int64_t end = data_.size() + asked.value_or(kGeneratedHeldOut);
    return {.training = data_.cached(),
            .held_out = generator_->source(data_.size(), end),

            .held_out_codes = generator_->codes(at::arange(data_.size(), end))};
  }

  Problem problem = Problem::split(found, asked, least_samples, seed_, "data.held_out");
  if (read_.labels.rows() == 0) return problem;
  for (const at::Tensor& row : problem.held_out_rows.unbind())
    problem.held_out_labels.push_back(read_.labels.caption(row.item<int64_t>()));
  return problem;
}

void Inputs::take_fingerprints(LoadedProblem& problem) const {
  problem.data_fingerprint = fingerprint_of(data_.size(), generator_ ? std::nullopt : std::optional(data_));
  problem.dense_fingerprint = [data = data_] { return fingerprint_of(data.size(), data.map(std::identity())); };
  Fingerprint start;
  const bool from_truth_file = config_.init_snr && config_.truth;
  for (const at::Tensor& layer : from_truth_file ? truth_ : init_.value_or(SavedModel{}).model.dictionaries)
    start.add(layer);
  problem.start_fingerprint = "atoms with the fingerprint " + start.text();
}

LoadedProblem Inputs::prepare(int64_t least_samples) const {
  const SerialScope serial;
  const Survey found =
      generator_ ? Survey{data_, 1, at::empty({0}, at::kLong)} : survey(data_, config_.data.path.value_or("").string());
  LoadedProblem problem{split(found, least_samples)};
  take_fingerprints(problem);
  problem.preprocess(inherited_ ? *inherited_ : Preprocessing::fit(config_.data.preprocessing, problem.training), found,
                     truth_);
  problem.data_description = fmt::format("{}; {}", origin_of(config_.data), problem.in_words(read_.remarks));
  problem.reading = {static_cast<const ReadOptions&>(config_.data), names_to_keep(read_.names)};

  if (config_.truth) problem.held_out_codes.reset();
  if (const auto snr = config_.init_snr) {
    problem.start = warm_start(problem.truth, *snr, seed_);
    problem.start_description = fmt::format("the truth plus noise at {} dB", *snr);
  } else if (init_) {
    problem.start = init_->model.dictionaries;
    problem.start_description = fmt::format("the model {}", config_.init.value_or("").filename().string());
  }
  return problem;
}

}  // namespace ds2p::internal
