/// The dictionary half of an alternation.
#pragma once

#include <memory>

#include <ds2p/algorithms/coding/coding.h>

namespace ds2p::internal {

class UpdateStep {
 public:
  virtual ~UpdateStep() = default;

  /// A layer, samples [n, features] and their coding -> atoms that fit the samples better, in a new tensor and of any
  /// norm. An atom that no code uses stays as it is. The caller projects them onto what the layer may hold.
  [[nodiscard]] virtual at::Tensor update(const Layer& layer, const Source& samples, const Coding& coding) = 0;
  /// Called when the `atoms` [m] int64 have been replaced by new ones.
  virtual void forget(const at::Tensor& /*atoms*/) {}
  /// The layers that the updated `dictionary` is the product of.
  [[nodiscard]] virtual Dictionaries layers(const at::Tensor& dictionary) const { return {dictionary}; }
  virtual void exchange(State& /*state*/) {}
};

/// The least-squares update after each sample and its code are multiplied by their entry of `factors` [n].
[[nodiscard]] at::Tensor weighted_least_squares(const Layer& layer, const Source& samples, const Coding& coding,
                                                const at::Tensor& factors);

/// D = X⁺Y, the update of AltMinDict and of MOD (Engan, Aase and Husøy).
[[nodiscard]] std::unique_ptr<UpdateStep> least_squares_update();

/// The same, except that an outlier's weight falls as its residual grows, so that a miscoded sample cannot spoil its
/// atoms; and followed by `unshear`. No residual up to `minor` is an outlier.
[[nodiscard]] std::unique_ptr<UpdateStep> robust_update(double minor = 0);

/// K-SVD (Aharon, Elad and Bruckstein), with one power step for each SVD. It holds the samples' residuals in memory.
[[nodiscard]] std::unique_ptr<UpdateStep> ksvd_update(bool nonnegative);

struct OnlineOptions {
  /// Old codes came from a worse dictionary, so a batch's weight grows as this power of the samples before it.
  double forgetting = 25;
  bool bold = false;  ///< Otherwise an atom is held back the more, the more the codes leave.
};

/// Block coordinate descent on running sums of XᵀX and XᵀY (Mairal, Bach, Ponce and Sapiro).
[[nodiscard]] std::unique_ptr<UpdateStep> online_update(const OnlineOptions& options = {});

/// D += η·Xᵀ(Y − XD), the rule of Olshausen and Field. η is the best for the batch, times a factor that decays.
[[nodiscard]] std::unique_ptr<UpdateStep> gradient_update();

}  // namespace ds2p::internal
