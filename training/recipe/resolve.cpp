#include <ds2p/training/recipe/resolve.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include <fmt/ranges.h>

#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/device.h>
#include <ds2p/core/runtime/memory.h>
#include <ds2p/training/recipe/methods.h>
#include <ds2p/training/recipe/unused_keys.h>

namespace ds2p::internal {
namespace {

void check_start(const Dictionaries& start, const LearnOptions& options, int64_t features) {
  check_stack(start);
  require(atom_counts(start) == options.atoms, "atoms is {}, but the starting model has {}", options.atoms,
          atom_counts(start));
  require(start.back().size(1) == features, "the data has {} features, but the starting model has {}", features,
          start.back().size(1));
  for (size_t l = 0; l < start.size(); ++l) check_finite(start[l], fmt::format("the start's dictionary {}", l + 1));
}

void check_method(const LearnOptions& options) {
  const MethodTraits traits = traits_of(options.method);
  const std::string_view method = name_of(options.method);
  require(traits.deep || options.atoms.size() == 1,
          "method {} learns one layer, but atoms has {}: use auto, autoencoder, altmin-forward or altmin-backward",
          method, options.atoms.size());
  require(options.altmin.stages.value_or(1) <= std::ssize(options.atoms), "altmin.stages is above the {} layers",
          options.atoms.size());
  const bool on_cpu = find_device(options.device).is_cpu();
  if (options.method == Method::kAutoencoder) {
    const size_t given = options.autoencoder.step_sizes.size();
    require(given <= 1 || given == options.atoms.size(),
            "autoencoder.step_sizes has {} values; give 1, or one for each layer", given);
  } else {
    require(on_cpu, "method {} runs on the CPU: leave device out, or use method autoencoder", method);
  }
}

void choose_start(LearnOptions& options, int64_t features, bool given) {
  const bool hebbian = options.method == Method::kHebbian || options.method == Method::kHebbianUnbiased;
  if (!given && !options.start) options.start = hebbian ? Start::kSpectral : Start::kSamples;
  require(options.grid.empty() || std::accumulate(options.grid.begin(), options.grid.end(), 1.0, std::multiplies()) ==
                                      static_cast<double>(features),
          "grid is {}, which does not hold the data's {} features", options.grid, features);

  // The search holds XᵀX, [atoms, atoms], beside its coder's Gram matrix. The autoencoder can do without both.
  const double gram = std::pow(std::ranges::max(options.atoms), 2) * c10::elementSize(options.scalar_type());
  const bool can_search = options.method != Method::kAutoencoder || 2 * gram <= total_memory();
  // A fixed λ decides the codes' sparsity, so a shallow model then needs no budget.
  const bool needs_estimate = options.sparsity.empty() && (options.atoms.size() > 1 || options.lambda.empty());
  const bool usual = options.method == Method::kAuto || (traits_of(options.method).deep && !given) || needs_estimate ||
                     options.offset.value_or(false);
  const bool search = options.search.value_or(usual && can_search && !is_plain_nmf(options));

  require(!needs_estimate || search,
          "sparsity is missing, and only the search estimates it: give the non-zeros of a code, then of an atom of "
          "each inner layer, as in 3,3");
  options.search = search;
}

}  // namespace

MethodTraits traits_of(Method method) {
  switch (method) {
    case Method::kAltMinForward:
    case Method::kAltMinBackward:
      return {.deep = true, .lambda = false, .batches = false};
    case Method::kKsvd:
    case Method::kMod:
      return {.deep = false, .lambda = false, .batches = true};
    case Method::kHebbian:
    case Method::kHebbianUnbiased:
      return {.deep = false, .lambda = false, .batches = true, .neural = true};
    case Method::kOlshausenField:
      return {.deep = false, .lambda = true, .batches = true, .neural = true};
    case Method::kOnline:
      return {.deep = false, .lambda = true, .batches = true};
    default:
      return {.deep = true, .lambda = true, .batches = true};
  }
}

LearnOptions resolve(LearnOptions options, int64_t features, const Dictionaries& start) {
  validate(options);
  refuse_unused(unused_keys(options, !start.empty()));
  options.method = chosen_method(options);
  if (options.atoms.empty()) options.atoms = atom_counts(start);
  Shape{options.atoms, options.sparsity.empty() ? std::vector<int64_t>(options.atoms.size(), 1) : options.sparsity}
      .check(features);
  for (size_t l = 0; l < options.sparsity.size(); ++l) {
    require(options.sparsity[l] <= features, "sparsity[{}] is {}, above the data's {} features", l, options.sparsity[l],
            features);
  }
  if (!start.empty()) check_start(start, options, features);
  if (!options.lambda.empty()) options.lambda = lambda_by_layer(options.lambda, options.atoms.size());
  require(options.limits.convergence || options.limits.steps || options.limits.epochs || options.limits.seconds,
          "limits.convergence is off, so the run needs a limit of steps, epochs or seconds");
  check_method(options);
  choose_start(options, features, !start.empty());
  return options;
}

}  // namespace ds2p::internal
