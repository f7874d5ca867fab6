#include <ds2p/training/encoder.h>

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <ds2p/algorithms/coding/model_coder.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/training/scoring/model_codes.h>

namespace ds2p {

using namespace internal;

Encoder::Encoder(const Model& model, int64_t expected_signals)
    : coder_(std::make_shared<const ModelCoder>(model, expected_signals)), steps_(preprocessing_of(model)) {}

SparseCodes Encoder::encode(const at::Tensor& signals, const at::Tensor& missing) const {
  const at::Tensor& atoms = coder_->atoms();
  require(signals.defined() && signals.dim() == 2 && signals.size(1) == atoms.size(1),
          "signals must be [n, {}] to fit the model", atoms.size(1));
  const SerialScope serial;
  const at::NoGradGuard no_grad;
  const PreprocessingOptions& steps = steps_.options;
  if (steps_.keeps_zeros() && !steps.normalise) return coder_->encode(signals, missing);
  at::Tensor rows = signals.to(at::kCPU, at::promote_types(signals.scalar_type(), atoms.scalar_type()));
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
    SparseCodes codes = coder_->encode(prepared.signals, missing);
    codes.means = prepared.means;
    codes.norms_taken = prepared.norms;
    if (!guessing || round == kRefinements) return codes;
    rows = at::where(missing, decode(codes), rows);
  }
}

at::Tensor Encoder::decode(const SparseCodes& codes) const { return decoded(codes, coder_->atoms(), steps_); }

}  // namespace ds2p
