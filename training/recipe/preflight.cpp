#include <ds2p/training/recipe/preflight.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <ATen/ATen.h>

#include <ds2p/algorithms/alternation/altmin_coding.h>
#include <ds2p/algorithms/starts/starts.h>
#include <ds2p/core/learning/learner.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/memory.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/training/recipe/methods.h>
#include <ds2p/training/recipe/recipe.h>

namespace ds2p::internal {
namespace {

constexpr double kFloatDecades = 32;

// The [atoms, atoms] matrices that are held at once. Running sums are also copied for each checkpoint.
double gram_copies(const LearnOptions& options) {
  const Method method = options.method;
  if (method == Method::kAuto || method == Method::kOnline) return 3;
  return options.search.value_or(false) || is_pipeline(method) || method == Method::kMod ||
                 method == Method::kHebbianUnbiased
             ? 1
             : 0;
}

// The least that a run's largest arrays take.
std::vector<MemoryNeed> memory_needs(const LearnOptions& options, const Source& data) {
  constexpr double kCopiesOfWeights = 8;
  constexpr double kCopiesOfCodes = 6;
  const auto number = static_cast<double>(c10::elementSize(options.scalar_type()));
  const auto widest = static_cast<double>(std::ranges::max(options.atoms));
  const bool autoencoder = options.method == Method::kAutoencoder;
  const auto rows =
      static_cast<double>(std::min(options.batch_size.value_or(autoencoder ? kAutoencoderBatch : 0), data.size()));
  std::vector<MemoryNeed> needs{
      {kCopiesOfWeights * number * Shape{options.atoms}.weights(data.features()), "the dictionaries", "lower --atoms"},
      {gram_copies(options) * number * widest * widest, "the atoms' inner products",
       autoencoder ? "set search=false" : "lower --atoms, or use method autoencoder"}};
  if (!autoencoder) {
    if (!data.is_sparse() && options.method != Method::kMod)
      needs.push_back({number * rows * data.features(), "a batch", "lower --batch-size"});
    return needs;
  }
  const double codes = rows * std::accumulate(options.atoms.begin(), options.atoms.end(), 0.0);
  needs.push_back({kCopiesOfCodes * number * (codes + rows * data.features()), "a batch", "lower --batch-size"});
  // The fused op keeps a bit for each atom and iteration, and plain autograd all the codes, several times.
  const AutoencoderOptions& encoder = options.autoencoder;
  const int64_t taped = encoder.gradient == Gradient::kExact
                            ? encoder.unroll.value_or(0)
                            : std::min(encoder.gradient_steps.value_or(0), encoder.unroll.value_or(kMaxIterations));
  const double iteration =
      encoder.backend == Backend::kReference ? kCopiesOfCodes * number * codes / 2 : rows * options.atoms.front() / 8;
  needs.push_back({taped * iteration, "the unroll's gradient", "lower --unroll or --batch-size"});
  return needs;
}

// A search would change the atoms first. But a sample is never nearer to an atom than when it is one, so what leaves no
// code over the first atoms will leave none later.
void check_codes_can_form(const Source& samples, double scale, const LearnOptions& options, const Dictionaries& given) {
  if (options.lambda.empty() && options.altmin.epsilons.empty()) return;
  Shape shape = options.shape();
  shape.sparsity.resize(shape.atoms.size(), 1);
  const Dictionaries atoms =
      given.empty() ? make_start(Start::kSamples, shape, samples, options.seed) : prepare_start(given, options);
  if (!options.lambda.empty()) {
    if (const auto fault = lambda_fault(atoms, samples, options.lambda, scale)) refuse("{}", *fault);
    return;
  }
  constexpr int64_t kSamples = 1024;
  const bool forward = options.method == Method::kAltMinForward;
  const CodeBudget budget{shape.hidden_sparsity(forward ? 0 : shape.depth() - 1),
                          options.nonnegative != Nonnegative::kNone, /*is_mean=*/true};
  try {
    std::ignore =
        altmin_coding(budget, options.altmin)
            ->code(forward ? unit_rows(product(atoms)) : atoms.back(), samples.sample(kSamples, Random(0, "trial")));
  } catch (const Divergence& error) {
    refuse("{}", error.what());
  }
}

}  // namespace

Source rescaled(const Source& data, double scale, at::ScalarType dtype) {
  return data.map_entries([=](const at::Tensor& values, const at::Tensor& /*rows*/) {
    return (values.to(at::promote_types(values.scalar_type(), dtype)) / scale).to(dtype);
  });
}

// From zero, layer ℓ passes inward S(u·Dᵀ, λ_ℓ) times its step size. If nothing reaches layer 1 for any sample, every
// code stays at zero and no update can move the atoms.
std::optional<std::string> lambda_fault(const Dictionaries& atoms, const Source& data,
                                        const std::vector<double>& lambda, double scale) {
  std::vector<double> strongest(atoms.size());
  for (int64_t begin = 0; begin < data.size(); begin += Source::kBlockRows) {
    at::Tensor passed = data.slice(begin, std::min(begin + Source::kBlockRows, data.size()));
    for (auto l = std::ssize(atoms) - 1; l >= 0; --l) {
      passed = passed.mm(atoms[l].t());
      strongest[l] = std::max(strongest[l], passed.abs().max().item<double>());
      passed = at::softshrink(passed, std::min(lambda[l] / scale, strongest[l]));
    }
    if (strongest.front() > lambda.front() / scale) return std::nullopt;
  }
  auto l = std::ssize(atoms) - 1;
  while (strongest[l] > lambda[l] / scale) --l;
  return fmt::format(
      "lambda = {:.4g} for layer {} zeroes every code: for this data it must be below {:.4g}, and about a tenth of "
      "that is usual",
      lambda[l], l + 1, strongest[l] * scale);
}

void check_run(const Source& data, double scale, const LearnOptions& options, const Dictionaries& start) {
  const SerialScope serial;
  require(options.dtype == Precision::kFloat64 || std::abs(std::log10(scale)) < kFloatDecades,
          "the data's rms norm is {:.3g}, past what float32 can encode: rescale it, or use dtype float64", scale);
  const int64_t atoms = std::ranges::max(options.atoms);
  require(!start.empty() || data.size() >= atoms,
          "the data has {} non-zero rows, fewer than the {} atoms to learn: give more rows (ten an atom is a fair "
          "start), or ask for fewer atoms",
          data.size(), atoms);
  require_memory(memory_needs(options, data));
  check_codes_can_form(rescaled(data, scale, options.scalar_type()), scale, options, start);
}

}  // namespace ds2p::internal
