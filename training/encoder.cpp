#include <ds2p/training/encoder.h>

#include <array>

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/algorithms/coding/reduction.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/models/unroll.h>

namespace ds2p {

namespace {

CoderOptions chosen_options(const EncoderOptions& options) {
  return std::array<CoderOptions, 3>{options.omp, options.lasso, options.threshold}.at(
      static_cast<size_t>(options.coder));
}

}  // namespace

Encoder::Encoder(const Model& model, int64_t expected_signals)
    : dictionaries_(model.dictionaries), steps_(preprocessing_of(model)) {
  if (!model.encoder) refuse("the model does not say how to encode: choose a coder");
  options_ = *model.encoder;
  validate(options_, "encoder");
  check_stack(dictionaries_);
  const SerialScope serial;
  const at::NoGradGuard no_grad;
  product_ = product(dictionaries_).cpu().contiguous();
  if (options_.coder == Coder::kUnrolled) {
    options_.unrolled.step_sizes = step_sizes(dictionaries_, options_.unrolled.step_sizes);
  } else {
    coder_.emplace(product_, expected_signals, chosen_options(options_));
  }
}

SparseCodes Encoder::encode(const at::Tensor& signals, const at::Tensor& missing) const {
  require(signals.defined() && signals.dim() == 2 && signals.size(1) == product_.size(1),
          "signals must be [n, {}] to fit the model", product_.size(1));
  const SerialScope serial;
  const at::NoGradGuard no_grad;
  const PreprocessingOptions& steps = steps_.options;
  if (steps_.keeps_zeros() && !steps.normalise) return encode_prepared(signals, missing);
  at::Tensor rows = signals.to(at::kCPU, at::promote_types(signals.scalar_type(), product_.scalar_type()));
  if (missing.defined()) {
    require(!steps.whiten,
            "the model whitens, which mixes missing entries into known ones: a mask needs a model that does not");
    require(missing.scalar_type() == at::kBool && missing.sizes() == rows.sizes(),
            "missing must be bool, and shaped like the signals");
    rows = rows.masked_fill(missing, 0);
  }
  // A sample's own mean and norm count its missing entries too, so those are guessed, and the guess is then refined.
  constexpr int kRefinements = 2;
  const bool guessing = missing.defined() && (steps.remove_mean.value_or(false) || steps.normalise);
  if (guessing) rows = at::where(missing, rows.sum(1, true) / missing.logical_not().sum(1, true).clamp_min(1), rows);
  for (int round = 0;; ++round) {
    const Prepared prepared = steps_.apply(rows);
    SparseCodes codes = encode_prepared(prepared.signals, missing);
    codes.means = prepared.means;
    codes.norms_taken = prepared.norms;
    if (!guessing || round == kRefinements) return codes;
    rows = at::where(missing, decode(codes), rows);
  }
}

at::Tensor Encoder::decode(const SparseCodes& codes) const { return decoded(codes, product_, steps_); }

at::Tensor decoded(const SparseCodes& codes, const at::Tensor& atoms, const Preprocessing& steps) {
  require((codes.means.defined() || !steps.options.remove_mean.value_or(false)) &&
              (codes.norms_taken.defined() || !steps.options.normalise),
          "the model takes away each sample's mean or norm, and these codes do not hold them");
  const SerialScope serial;
  return steps.undo({reconstruct(codes, atoms), codes.means, codes.norms_taken});
}

SparseCodes Encoder::encode_prepared(const at::Tensor& signals, const at::Tensor& missing) const {
  const at::Tensor rows = signals.to(product_.options());
  SparseCodes codes;
  if (coder_) {
    codes = coder_->encode(rows, chosen_options(options_), missing);
  } else {
    require(!missing.defined(), "the unrolled coder cannot leave entries out: choose omp, lasso or threshold");
    check_finite(rows, "signals");
    const at::Tensor dense = unroll(rows.to(dictionaries_.front().device()), dictionaries_, options_.unrolled).front();
    require(std::isfinite(dense.sum().item<double>()), "the unrolled encoder diverged: its step sizes are too long");
    codes = SparseCodes::from_dense(dense);
  }
  if (options_.cutoff) {
    codes = refit(product_, rows, codes, options_.nonnegative(), missing);
    codes = refit(product_, rows, codes.filter(codes.values.abs() > *options_.cutoff), options_.nonnegative(), missing);
  }
  return options_.at_least_omp ? with_omp_where_better(rows, missing, codes) : codes;
}

// A cutoff suits the usual sample. It can leave a faint one, or one among coherent atoms, with far too little.
SparseCodes Encoder::with_omp_where_better(const at::Tensor& rows, const at::Tensor& missing,
                                           const SparseCodes& codes) const {
  constexpr double kClearly = 1.1;
  constexpr double kRoundings = 50;
  const at::Tensor known = missing.defined() ? rows.masked_fill(missing, 0) : rows;
  const auto residuals = [&](const SparseCodes& some, const at::Tensor& signals, const at::Tensor& mask) {
    const at::Tensor gaps = reconstruct(some, product_).sub_(signals);
    return at::norm(mask.defined() ? gaps.masked_fill_(mask, 0) : gaps, 2, 1, false, at::kDouble);
  };
  const at::Tensor own = residuals(codes, known, missing);
  const at::Tensor rounding =
      kRoundings * rounding_level(rows.scalar_type()) * at::norm(known, 2, 1, false, at::kDouble);
  const at::Tensor inexact = (own > rounding).nonzero().squeeze(1);
  if (inexact.numel() == 0) return codes;
  const at::Tensor signals = known.index_select(0, inexact);
  const at::Tensor mask = missing.defined() ? missing.index_select(0, inexact) : missing;
  const OmpOptions options = greedy_options(product_, {options_.omp.sparsity, true, options_.nonnegative()});
  const SparseCodes greedy = coder_ ? coder_->encode(signals, options, mask) : omp(product_, signals, options);
  const at::Tensor empty = codes.offsets.diff().index_select(0, inexact) == 0;
  const at::Tensor better =
      (empty | (kClearly * residuals(greedy, signals, mask) < own.index_select(0, inexact))).nonzero().squeeze(1);
  return codes.replace(inexact.index_select(0, better), greedy.select(better));
}

std::pair<Model, Source> reduced(Model model, const Source& samples) {
  const SerialScope serial;
  const Reduction small =
      reduced(model.dictionaries.back(), model.preprocessing ? model.preprocessing->apply_to(samples) : samples);
  model.dictionaries.back() = small.dictionary;
  return {without_preprocessing(model), small.samples};
}

Coding encode_all(const Model& model, const Source& samples) {
  const auto [small, signals] = reduced(model, samples);
  const Encoder encoder(small, samples.size());
  const auto typed = [dtype = model.dictionaries.back().dtype()](const at::Tensor& rows) { return rows.to(dtype); };
  return code_blocks(product(small.dictionaries), signals.map(typed),
                     [&](const at::Tensor& rows, const Block& /*block*/) { return encoder.encode(rows); });
}

}  // namespace ds2p
