#include <ds2p/algorithms/search/levelled_rows.h>

#include <algorithm>
#include <numbers>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/algorithms/updates/updates.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/core/storage/state.h>
#include <ds2p/data/preprocessing.h>

namespace ds2p::internal {
namespace {

at::Tensor scales_of(const Source& rows) {
  // A fainter row than this share of the median may be mere noise, and is not blown up.
  constexpr double kFaint = 0.1;
  const at::Tensor norms = rows.norms(0, rows.size());
  const at::Tensor scales = norms.clamp_min(kFaint * norms.masked_select(norms > 0).median()).reciprocal();
  return scales / (scales * norms).square().mean().sqrt();
}

Source scaled(const Source& rows, const at::Tensor& scales) {
  return rows
      .map_entries([scales](const at::Tensor& values, const at::Tensor& places) {
        return values * scales.take(places).to(values.dtype());
      })
      .cached();
}

// With one more atom, whose coefficients are `column` [n].
SparseCodes with_column(const SparseCodes& codes, const at::Tensor& column) {
  const at::Tensor places = at::arange(codes.entries()) + codes.entry_rows();
  const at::Tensor offsets = codes.offsets + at::arange(codes.rows() + 1);
  const int64_t entries = codes.entries() + codes.rows();
  return {offsets, codes.indices.new_full({entries}, codes.atoms).index_copy_(0, places, codes.indices),
          column.to(codes.values.dtype()).repeat_interleave(offsets.diff()).index_copy_(0, places, codes.values),
          codes.atoms + 1};
}

}  // namespace

Source levelled(const Source& rows) { return scaled(rows, scales_of(rows)); }

LevelledRows::LevelledRows(Source rows, std::optional<bool> offset)
    : rows_(std::move(rows)),
      scales_(scales_of(rows_)),
      levelled_(scaled(rows_, scales_)),
      may_try_(!offset),
      offset_(offset.value_or(false) ? at::zeros_like(rows_.slice(0, 1)[0]) : at::Tensor()) {}

void LevelledRows::set_offset(const at::Tensor& offset) {
  offset_ = offset;
  if (offset.defined())
    samples_ = Source(levelled_.all().addr(scales_.to(offset.dtype()), offset, 1, -1)).divided(rows_.division());
}

at::Tensor LevelledRows::few() const {
  return shifted(rows_, offset_).sample(Source::kBlockRows, Random(0, "sparsity")).all();
}

void LevelledRows::move_offset(const at::Tensor& dictionary, const Coding& coding, const at::Tensor& factors) {
  if (offset_.defined())
    set_offset(offset_ + fit_with_offset(dictionary, coding, factors * outlier_factors(coding))[-1]);
}

void LevelledRows::try_offset(const at::Tensor& dictionary, BudgetFit& fit, const at::Tensor& factors) {
  constexpr double kNearlyAll = 0.9;
  if (!may_try_ || offset_.defined()) return;
  const SparseCodes& codes = fit.coding.codes;
  const at::Tensor everywhere = fit.uses() > kNearlyAll * static_cast<double>(codes.rows());
  const bool replaces = everywhere.any().item<bool>();
  if (!replaces && fit.noise < kExplainedResidual) return;
  const Coding rest{codes.filter(~everywhere.index_select(0, codes.indices)), fit.coding.residuals};
  const at::Tensor atoms = fit_with_offset(dictionary, rest, factors);
  const at::Tensor change = atoms[-1];
  const at::Tensor residuals = residuals_of(atoms, samples_, with_column(rest.codes, scales_)).norm(2, 1);
  const double typical = std::max(fit.coding.residuals.median().item<double>(), kExplainedResidual);
  const double allowed = replaces ? typical * std::numbers::sqrt2 : typical / std::numbers::sqrt2;
  if (change.norm().item<double>() < typical / 2 || residuals.median().item<double>() > allowed) return;
  set_offset(change);
  fit.coding = rest;
}

void LevelledRows::exchange(State& state) {
  state("offset", offset_);
  if (state.restoring()) set_offset(offset_);
}

// Least squares for the atoms and the offset together, as if that were one more atom whose coefficient is always 1.
// Positive codes nearly add up to that coefficient, so taking turns with the atoms would hardly move it.
at::Tensor LevelledRows::fit_with_offset(const at::Tensor& dictionary, const Coding& coding,
                                         const at::Tensor& factors) const {
  return weighted_least_squares({at::pad(dictionary, {0, 0, 0, 1})}, samples_,
                                {with_column(coding.codes, scales_), coding.residuals}, factors);
}

Source shifted(const Source& rows, const at::Tensor& offset) {
  return offset.defined() ? subtracting(offset)->apply_to(rows) : rows;
}

std::shared_ptr<const Preprocessing> subtracting(const at::Tensor& offset) {
  return offset.defined() ? std::make_shared<const Preprocessing>(Preprocessing{}.with_offset(offset)) : nullptr;
}

}  // namespace ds2p::internal
