#include <ds2p/data/preprocessing.h>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/blocked_product.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/core/runtime/memory.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/sparse_codes.h>

namespace ds2p {

using namespace internal;

namespace {

// Without it, whitening would blow up the directions that hold only noise.
constexpr double kEigenvalueFloor = 0.1;
constexpr double kFaintShare = 0.1;
constexpr int64_t kMaxWhitenedRank = 16384;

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

at::Tensor rms_norm(const Source& data) {
  const Source own = data.own();
  const at::Tensor total = at::zeros({1}, at::kDouble);
  reduce_blocks(
      own.size(), Source::kBlockRows,
      [&](const Block& block, int /*worker*/) { return own.norms(block.begin, block.end).square().sum(); },
      [&](const at::Tensor& sum) { total.add_(sum); });
  data.division().sum(total);
  return (total[0] / data.size()).sqrt();
}

// n samples span at most n directions, and the matrix of their inner products has the covariance's eigenvalues.
void fit_whitening(Preprocessing& steps, const Source& data) {
  const bool wide = 2 * data.size() <= data.features();
  const int64_t side = wide ? data.size() : data.features();
  require(side <= kMaxWhitenedRank, "whitening takes at most {0} features, or else at most {0} samples",
          kMaxWhitenedRank);
  constexpr double kCopies = 5;
  require_memory({{kCopies * sizeof(double) * side * data.features(), "whitening", "leave --whiten out"}});
  const at::Tensor rows = wide ? steps.apply(data.gathered().to(at::kDouble)).signals / std::sqrt(side) : at::Tensor();
  const auto [values, vectors] =
      at::linalg_eigh(wide ? blocked_product(rows, rows.t())
                           : average(steps, data, [](const at::Tensor& some) { return some.t().mm(some); }));
  const at::Tensor floor = kEigenvalueFloor * (values.sum() / data.features());
  require(floor.item<double>() > 0, "the data does not vary, so it cannot be whitened");
  const at::Tensor spreads = (values + floor).sqrt();
  if (!wide) {
    steps.whitening = blocked_product(vectors / spreads, vectors.t());
    steps.unwhitening = blocked_product(vectors * spreads, vectors.t());
    return;
  }
  // Along weaker directions, the spread is the floor's to rounding.
  const at::Tensor kept = values > 1e-12 * floor;
  steps.axes = blocked_product((vectors / values.sqrt()).t().index({kept}), rows);
  steps.spreads = at::cat({spreads.index({kept}), floor.sqrt().view({1})});
}

// Multiplies by factors [rank + 1]: one along each of the axes [rank, features], and the last along any other.
at::Tensor stretched(const at::Tensor& rows, const at::Tensor& axes, const at::Tensor& factors) {
  const at::Tensor directions = axes.to(rows.dtype());
  const at::Tensor along = (factors.slice(0, 0, -1) - factors[-1]).to(rows.dtype());
  return at::addmm(rows * factors[-1].to(rows.dtype()), rows.mm(directions.t()) * along, directions);
}

}  // namespace

Preprocessing Preprocessing::fit(const PreprocessingOptions& options, const Source& data) {
  const SerialScope serial;
  Preprocessing steps;
  steps.options = options;
  if (options.centre) steps.mean = average(steps, data, [](const at::Tensor& rows) { return rows.sum(0); });
  if (options.whiten) fit_whitening(steps, data);
  if (options.normalise) {
    steps.least_norm = kFaintShare * rms_norm(steps.apply_to(data));
    require(steps.least_norm.item<double>() > 0, "the data does not vary, so it cannot be normalised");
  }
  return steps;
}

Preprocessing Preprocessing::with_offset(const at::Tensor& learnt) const {
  Preprocessing steps = *this;
  const at::Tensor added = learnt.to(at::kDouble);
  if (options.normalise) {
    steps.offset = offset.defined() ? offset + added : added;
  } else {
    const at::Tensor raw = unwhiten(added.unsqueeze(0)).squeeze(0);
    steps.mean = mean.defined() ? mean + raw : raw;
    steps.options.centre = true;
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
  if (axes.defined()) result.signals = stretched(result.signals, axes, spreads.reciprocal());
  if (least_norm.defined()) {
    result.norms = result.signals.norm(2, 1).clamp_min(least_norm.item());
    result.signals = result.signals / result.norms.unsqueeze(1);
  }
  if (offset.defined()) result.signals = result.signals - offset.to(signals.dtype());
  return result;
}

at::Tensor Preprocessing::apply_to_atoms(const at::Tensor& atoms) const {
  const Preprocessing linear_part{options, {}, whitening, {}, {}, axes, spreads};
  return linear_part.apply(atoms).signals;
}

at::Tensor Preprocessing::unwhiten(const at::Tensor& rows) const {
  if (axes.defined()) return stretched(rows, axes, spreads);
  return unwhitening.defined() ? rows.mm(unwhitening.to(rows.dtype())) : rows;
}

Source Preprocessing::apply_to(const Source& data) const {
  if (keeps_zeros() && !least_norm.defined()) return data;
  if (!keeps_zeros() || !data.is_sparse())
    return data.map([steps = *this](const at::Tensor& signals) { return steps.apply(signals).signals; });
  const auto normalised = [data, least = least_norm.item()](const at::Tensor& picked) {
    SparseCodes rows = data.sparse_rows(picked);
    rows.values =
        rows.values / rows.norms().clamp_min(least).to(rows.values.dtype()).index_select(0, rows.entry_rows());
    return rows;
  };
  return Source::sparse(data.size(), data.features(), normalised).divided(data.division());
}

at::Tensor Preprocessing::undo(const Prepared& prepared) const {
  at::Tensor signals = prepared.signals;
  if (offset.defined()) signals = signals + offset.to(signals.dtype());
  if (least_norm.defined()) signals = signals * prepared.norms.to(signals.dtype()).unsqueeze(1);
  signals = unwhiten(signals);
  if (mean.defined()) signals = signals + mean.to(signals.dtype());
  if (options.remove_mean.value_or(false)) signals = signals + prepared.means.to(signals.dtype()).unsqueeze(1);
  return signals;
}

const Preprocessing& preprocessing_of(const Model& model) {
  static const Preprocessing none{};
  return model.preprocessing ? *model.preprocessing : none;
}

int64_t patch_size(const Model& model) {
  PreprocessingOptions steps = preprocessing_of(model).options;
  const int64_t size = steps.patch.value_or(std::llround(std::sqrt(model.features() / steps.channels())));
  steps.patch = size;
  require(steps.suits(model.features()), "the model's {} features are not a square patch, so it cannot code an image",
          model.features());
  return size;
}

Model without_preprocessing(Model model) {
  model.preprocessing.reset();
  return model;
}

}  // namespace ds2p
