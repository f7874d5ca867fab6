#include <ds2p/data/preprocessing.h>

#include <ATen/ATen.h>

#include <ds2p/core/parallel.h>

namespace ds2p {
namespace {

// Without it, whitening would blow up the directions that hold only noise.
constexpr double kEigenvalueFloor = 0.1;
constexpr double kFaintShare = 0.1;
constexpr int64_t kMaxWhitenedFeatures = 16384;

// The mean over samples of what `sum_of(block of signals)` sums, after the steps that are fitted so far.
template <typename Sum>
at::Tensor average(const Preprocessing& steps, const Source& data, const Sum& sum_of) {
  const Source own = data.own();
  const auto sum_rows = [&](const at::Tensor& rows) { return sum_of(steps.apply(rows.to(at::kDouble)).signals); };
  const at::Tensor total = sum_rows(at::empty({0, data.features()}));
  reduce_blocks(
      own.size(), Source::kBlockRows,
      [&](const Block& block, int /*worker*/) { return sum_rows(own.slice(block.begin, block.end)); },
      [&](const at::Tensor& sum) { total.add_(sum); });
  data.division().sum(total);
  return total / data.size();
}

}  // namespace

Preprocessing Preprocessing::fit(const PreprocessingOptions& options, const Source& data) {
  const SerialScope serial;
  Preprocessing steps;
  steps.options = options;
  if (options.centre) steps.mean = average(steps, data, [](const at::Tensor& rows) { return rows.sum(0); });
  if (options.whiten) {
    require(data.features() <= kMaxWhitenedFeatures, "whitening takes at most {} features", kMaxWhitenedFeatures);
    const auto [values, vectors] =
        at::linalg_eigh(average(steps, data, [](const at::Tensor& rows) { return rows.t().mm(rows); }));
    require(values.mean().item<double>() > 0, "the data does not vary, so it cannot be whitened");
    const at::Tensor spreads = (values + kEigenvalueFloor * values.mean()).sqrt();
    steps.whitening = (vectors / spreads).mm(vectors.t());
    steps.unwhitening = (vectors * spreads).mm(vectors.t());
  }
  if (options.normalise) {
    steps.least_norm =
        kFaintShare * average(steps, data, [](const at::Tensor& rows) { return rows.square().sum(); }).sqrt();
    require(steps.least_norm.item<double>() > 0, "the data does not vary, so it cannot be normalised");
  }
  return steps;
}

Prepared Preprocessing::apply(const at::Tensor& signals) const {
  Prepared result{signals, {}, {}};
  if (options.remove_mean.value_or(false)) {
    // In float64 a flat float32 patch becomes exactly zero, not rounding noise.
    result.means = signals.mean(1, /*keepdim=*/false, at::kDouble).to(signals.dtype());
    result.signals = signals - result.means.unsqueeze(1);
  }
  if (mean.defined()) result.signals = result.signals - mean.to(signals.dtype());
  if (whitening.defined()) result.signals = result.signals.mm(whitening.to(signals.dtype()));
  if (least_norm.defined()) {
    result.norms = result.signals.norm(2, 1).clamp_min(least_norm.item());
    result.signals = result.signals / result.norms.unsqueeze(1);
  }
  return result;
}

at::Tensor Preprocessing::apply_to_atoms(const at::Tensor& atoms) const {
  const Preprocessing linear_part{options, {}, whitening, {}, {}};
  return linear_part.apply(atoms).signals;
}

Source Preprocessing::apply_to(const Source& data) const {
  return data.map([steps = *this](const at::Tensor& signals) { return steps.apply(signals).signals; });
}

at::Tensor Preprocessing::undo(const Prepared& prepared) const {
  at::Tensor signals = prepared.signals;
  if (least_norm.defined()) signals = signals * prepared.norms.to(signals.dtype()).unsqueeze(1);
  if (unwhitening.defined()) signals = signals.mm(unwhitening.to(signals.dtype()));
  if (mean.defined()) signals = signals + mean.to(signals.dtype());
  if (options.remove_mean.value_or(false)) signals = signals + prepared.means.to(signals.dtype()).unsqueeze(1);
  return signals;
}

}  // namespace ds2p
