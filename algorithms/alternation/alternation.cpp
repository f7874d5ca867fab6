#include <ds2p/algorithms/alternation/alternation.h>

#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/storage/state.h>

namespace ds2p::internal {
namespace {

constexpr double kLeastGainAtRounding = 0.1;
constexpr double kNoChange = 1e-5;
constexpr int64_t kPatience = 4;
// At first the coder is still finding its level, and the cost may rise for that reason.
constexpr double kSettlingWindows = 4;
// A residual below this many roundings is no residual.
constexpr double kExplained = 20;

}  // namespace

Alternation::Alternation(const at::Tensor& start, std::unique_ptr<CodingStep> coding,
                         std::unique_ptr<UpdateStep> update, const AlternationOptions& options)
    : options_(options),
      coding_(std::move(coding)),
      update_(std::move(update)),
      dictionary_(layer_of(start).projected().contiguous()),
      idle_(start.size(0)),
      plateau_(options.least_gain, kPatience) {}

Layer Alternation::layer_of(const at::Tensor& atoms) const {
  return {atoms, options_.atom_sparsity, options_.nonnegative_atoms};
}

Source Alternation::begin_stage(const Source& data) {
  idle_.set_population(data.size());
  if (!options_.batch_size && data.size() > options_.most_rows)
    options_.batch_size = ceil_div(data.size(), ceil_div(data.size(), options_.most_rows));
  return data;
}

Coding Alternation::update(const Source& batch) {
  Coding coding = coding_->code(dictionary_, batch);
  const at::Tensor atoms = update_->update(layer_of(dictionary_), batch, coding);
  if (options_.reseeds) reseed(atoms, batch, coding);
  if (!std::isfinite(atoms.sum().item<double>())) throw Divergence("the dictionary update gave NaN or an infinity");
  dictionary_ = layer_of(atoms).projected().contiguous();
  if (options_.batch_size) {
    coding_->forget_samples();
  } else {
    last_codes_ = coding.codes;
  }
  return coding;
}

Step Alternation::step(const Source& batch) {
  const Coding coding = update(batch);
  return {coding.measures(), judge(coding), progress(coding)};
}

void Alternation::exchange(State& state) {
  state("coding", *coding_);
  state("update", *update_);
  state("dictionary", dictionary_);
  state("last_codes", last_codes_);
  state("idle", idle_);
  state("plateau", plateau_);
  state("window_cost", window_cost_);
  state("window_samples", window_samples_);
  state("windows", windows_);
  state("last_cost", last_cost_);
}

void Alternation::reseed(const at::Tensor& atoms, const Source& batch, const Coding& coding) {
  const SparseCodes& codes = coding.codes;
  const auto left_of = [&](const at::Tensor& rows) {
    return batch.subset(rows).gathered() - reconstruct(codes.select(rows), dictionary_);
  };
  const at::Tensor idle = idle_.reseed(atoms, codes.indices.bincount({}, codes.atoms), coding.residuals, left_of);
  if (idle.numel() > 0) update_->forget(idle);
}

std::optional<std::string> Alternation::judge(const Coding& coding) {
  if (const auto exhausted = coding_->exhausted()) {
    return *exhausted ? std::optional<std::string>("the ε sequence ended") : std::nullopt;
  }
  const at::Tensor residuals = clipped_residuals(coding);
  const double penalty = encoder().cutoff ? 0 : encoder().lasso.lambda;  // Refitted codes have none.
  window_cost_ +=
      residuals.square().sum().item<double>() / 2 + penalty * coding.codes.values.abs().sum().item<double>();
  window_samples_ += coding.codes.rows();
  if (options_.batch_size && window_samples_ < options_.window * coding.codes.atoms) return std::nullopt;
  const double cost = std::exchange(window_cost_, 0) / std::exchange(window_samples_, 0);
  const double gain = 1 - cost / std::exchange(last_cost_, cost);
  ++windows_;

  const double explained = kExplained * rounding_level(dictionary_.scalar_type());
  if (residuals.max().item<double>() < explained && !(gain > kLeastGainAtRounding)) {
    const auto left = (coding.residuals > explained).sum().item<int64_t>();
    return left == 0 ? "every sample is explained to rounding"
                     : fmt::format("all samples but {} are explained to rounding", left);
  }
  // An unused atom may yet be reseeded.
  const bool at_fixed_point = !options_.batch_size && std::abs(gain) < kNoChange &&
                              coding.codes.indices.bincount({}, coding.codes.atoms).min().item<int64_t>() > 0;
  if (!at_fixed_point && (windows_ <= kSettlingWindows || !plateau_.observe(cost))) return std::nullopt;
  return fmt::format("the fit stopped improving, at a residual of {:.2g} of the signal with {:.1f} non-zeros a code",
                     coding.rms_residual(), coding.codes.mean_nonzeros());
}

// Exact data converges at a steady rate in the logarithm, and other data levels off.
double Alternation::progress(const Coding& coding) const {
  const double windows =
      windows_ + static_cast<double>(window_samples_) / static_cast<double>(options_.window * coding.codes.atoms);
  const double settled = std::max(windows, kSettlingWindows);
  const double levelling = windows / settled * plateau_.progress(settled);
  const double residual = coding.rms_residual();
  return residual < kMinorResidual
             ? std::max(levelling, std::log(residual) / std::log(rounding_level(dictionary_.scalar_type())))
             : levelling;
}

}  // namespace ds2p::internal
