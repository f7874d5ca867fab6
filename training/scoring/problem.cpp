#include <ds2p/training/scoring/problem.h>

#include <algorithm>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/analysis/verdict/standout.h>
#include <ds2p/core/runtime/memory.h>

namespace ds2p::internal {

Problem Problem::split(const Survey& found, std::optional<int64_t> count, int64_t least_samples, int64_t seed,
                       std::string_view key) {
  constexpr int64_t kMostHeldOut = 2000;
  const Source& rows = found.nonzero;
  const int64_t kept =
      count.value_or(std::clamp<int64_t>(rows.size() - least_samples, 0, std::min(rows.size() / 10, kMostHeldOut)));
  require(kept < rows.size(), "{} is {}, which leaves none of the {} non-zero rows to learn from", key, kept,
          rows.size());
  const at::Tensor picked = at::tensor(Random(seed, "held out").choose(kept, rows.size()), at::kLong);
  return {without_rows(rows, picked.msort()), rows.subset(picked).undivided(), row_places(found.zeros)(picked)};
}

void Problem::preprocess(const Preprocessing& steps, const Survey& found, const Dictionaries& raw_truth) {
  preprocessing = steps;
  training = steps.apply_to(training).cached();
  held_out = steps.apply_to(held_out).cached();
  const bool trains_on_all = training.size() == found.nonzero.size();
  find_standout = [rows = trains_on_all ? training : steps.apply_to(found.nonzero),
                   zeros = found.zeros](const Preprocessing& further) {
    std::optional<Standout> standout = internal::find_standout(further.apply_to(rows));
    if (!standout) return standout;
    for (int64_t& row : standout->rows) row = row_places(zeros)(at::tensor({row})).item<int64_t>();
    return standout;
  };
  truth = raw_truth;
  if (!truth.empty()) truth.back() = steps.apply_to_atoms(truth.back());
}

std::string Problem::in_words(const std::vector<std::string>& remarks) const {
  const PreprocessingOptions& steps = preprocessing.options;
  std::vector parts{fmt::format("{} signals of {} features", training.size(), training.features()),
                    fmt::format("{} more held out", held_out.size())};
  parts.append_range(remarks);
  if (steps.remove_mean.value_or(false)) parts.emplace_back("each without its mean");
  if (steps.centre) parts.emplace_back("centred");
  if (steps.whiten) parts.emplace_back("whitened");
  if (steps.normalise) parts.emplace_back("normalised");
  return fmt::to_string(fmt::join(parts, "; "));
}

void check_patch(const PreprocessingOptions& steps, int64_t features, std::string_view key) {
  require(steps.suits(features), "{}.patch does not match the data's {} features", key, features);
}

void check_truth(const Dictionaries& truth, const LearnOptions& options, int64_t features) {
  if (truth.empty()) return;
  in_context("the truth", [&] { check_stack(truth); });
  require(truth.back().size(1) == features, "the data has {} features, but the truth has {}", features,
          truth.back().size(1));
  require(options.atoms.size() == 1 || options.atoms.size() == truth.size(),
          "atoms has {} layers, and the truth has {}: give as many, or one for their product", options.atoms.size(),
          truth.size());
  require_memory({{static_cast<double>(sizeof(float) * truth.front().size(0) * options.atoms.front()),
                   "matching the atoms with the true ones", "lower --atoms"}});
}

LearnOptions with_patch_grid(LearnOptions options, const PreprocessingOptions& steps) {
  if (options.start == Start::kDct && options.grid.empty() && steps.patch)
    options.grid = {*steps.patch, *steps.patch, steps.channels()};
  return options;
}

}  // namespace ds2p::internal
