#include <ds2p/algorithms/coding/model_coder.h>

#include <cmath>
#include <variant>

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <ds2p/algorithms/coding/arguments.h>
#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/kernels/unroll.h>

namespace ds2p::internal {

std::optional<CoderOptions> direct_coder(const EncoderOptions& options) {
  const auto direct = []<typename Options>(const Options& chosen) -> std::optional<CoderOptions> {
    if constexpr (std::is_same_v<Options, UnrollOptions>) {
      return std::nullopt;
    } else {
      return chosen;
    }
  };
  return std::visit(direct, options.chosen());
}

SparseCodes encode_once(const at::Tensor& dictionary, const at::Tensor& signals, const CoderOptions& options,
                        const at::Tensor& missing) {
  check_tensor("signals", signals, 2);
  return SparseCoder(dictionary, missing.defined() ? 0 : signals.size(0), options).encode(signals, options, missing);
}

ModelCoder::ModelCoder(const Model& model, int64_t expected_signals) : dictionaries_(model.dictionaries) {
  if (!model.encoder) refuse("the model does not say how to encode: choose a coder");
  options_ = *model.encoder;
  validate(options_, "encoder");
  check_stack(dictionaries_);
  const SerialScope serial;
  const at::NoGradGuard no_grad;
  product_ = product(dictionaries_).cpu().contiguous();
  if (const auto direct = direct_coder(options_)) {
    coder_.emplace(product_, expected_signals, *direct);
  } else {
    options_.unrolled.step_sizes = step_sizes(dictionaries_, options_.unrolled.step_sizes);
  }
}

SparseCodes ModelCoder::encode(const at::Tensor& signals, const at::Tensor& missing) const {
  const at::NoGradGuard no_grad;
  const at::Tensor rows = signals.to(product_.options());
  SparseCodes codes;
  if (const auto direct = direct_coder(options_); direct && coder_) {
    codes = coder_->encode(rows, *direct, missing);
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
SparseCodes ModelCoder::with_omp_where_better(const at::Tensor& rows, const at::Tensor& missing,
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
  const OmpOptions options = greedy_options(product_, {options_.omp.sparsity, options_.nonnegative()});
  const SparseCodes greedy = coder_ ? coder_->encode(signals, options, mask) : omp(product_, signals, options);
  const at::Tensor empty = codes.offsets.diff().index_select(0, inexact) == 0;
  const at::Tensor better =
      (empty | (kClearly * residuals(greedy, signals, mask) < own.index_select(0, inexact))).nonzero().squeeze(1);
  return codes.replace(inexact.index_select(0, better), greedy.select(better));
}

}  // namespace ds2p::internal
