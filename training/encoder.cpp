#include <ds2p/training/encoder.h>

#include <array>

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <ds2p/core/parallel.h>
#include <ds2p/models/unroll.h>

namespace ds2p {

namespace {

CoderOptions chosen_options(const EncoderOptions& options) {
  return std::array<CoderOptions, 3>{options.omp, options.lasso, options.threshold}.at(
      static_cast<size_t>(options.coder));
}

}  // namespace

Encoder::Encoder(const Model& model, int64_t expected_signals) : dictionaries_(model.dictionaries) {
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
  if (!options_.cutoff) return codes;
  codes = refit(product_, rows, codes, options_.nonnegative(), missing);
  return refit(product_, rows, codes.filter(codes.values.abs() > *options_.cutoff), options_.nonnegative(), missing);
}

}  // namespace ds2p
