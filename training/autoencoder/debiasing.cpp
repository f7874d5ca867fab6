#include <ds2p/training/autoencoder/debiasing.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coders.h>
#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/core/linalg/rows.h>

namespace ds2p::internal {
namespace {

// Entries and residuals above this many λ are not the atoms' errors.
constexpr double kLargest = 10;
// A sample is miscoded if it is this far above the usual residual of each of its atoms.
constexpr OutlierRule kMiscoded{.far = 4, .share = 0};
// One use moves the running median by this much in the logarithm.
constexpr double kTracking = 0.3;
constexpr int64_t kLeastUses = 4;
constexpr double kLeastSound = 0.5;
constexpr double kExactRoundings = 2;
constexpr double kLeastGain = 0.15;
constexpr int64_t kPatience = 3;

}  // namespace

Debiasing::Debiasing(const Shape& shape, double window)
    : budget_(static_cast<double>(shape.sparsity.front())),
      nonnegative_(shape.has_nonnegative_codes(0)),
      window_(window),
      usual_(at::full({shape.atoms.front()}, kLambda, at::kDouble)),
      uses_(at::zeros({shape.atoms.front()}, at::kLong)),
      plateau_(kLeastGain, kPatience) {}

SparseCodes Debiasing::refit(const at::Tensor& atoms, const at::Tensor& signals, const SparseCodes& codes,
                             const Division& division) {
  const auto fitted = [&](const SparseCodes& supports) { return ds2p::refit(atoms, signals, supports, nonnegative_); };
  const SparseCodes all = division.whole(fitted(codes));
  batch_ = all.filter(all.values.abs() > std::min(all.cutoff_for(budget_), kLargest * kLambda));
  return fitted(division.own(batch_));
}

at::Tensor Debiasing::clip(const at::Tensor& residuals) {
  const at::Tensor sound = residuals < kLargest * kLambda;
  lost_ = sound.to(at::kDouble).mean().item<double>() < kLeastSound;
  const SparseCodes users = batch_.filter(sound.index_select(0, batch_.entry_rows()));
  const at::Tensor rows = users.entry_rows();
  const at::Tensor usual = usual_.index_select(0, users.indices);
  const at::Tensor peers = peers_of(users, usual_);

  const at::Tensor votes =
      at::zeros_like(usual_).index_add_(0, users.indices, (residuals.index_select(0, rows) - usual).sign());
  usual_ = usual_ * (kTracking * votes.clamp(-3, 3)).exp();
  uses_ = uses_ + users.indices.bincount({}, users.atoms);
  seen_ += static_cast<double>(residuals.size(0));
  if (seen_ >= window_) {
    worst_ = (usual_ * (uses_ >= kLeastUses)).max().item<double>();
    settled_ =
        settled_ || plateau_.observe(worst_) || worst_ < kExactRoundings * rounding_level(batch_.values.scalar_type());
    uses_ = at::zeros_like(uses_);
    seen_ = 0;
  }
  return kMiscoded.clipped(residuals, peers);
}

void Debiasing::exchange(State& state) {
  state("usual", usual_);
  state("uses", uses_);
  state("seen", seen_);
  state("worst", worst_);
  state("plateau", plateau_);
  state("settled", settled_);
}

}  // namespace ds2p::internal
