#pragma once

#include <cstdint>
#include <optional>

#include <ds2p/algorithms/coding/coding.h>

namespace ds2p::internal {

/// What codes have until their length is first estimated.
inline constexpr int64_t kFirstSparsity = 3;

/// For sparse data: the length of greedy codes, up to `most`, past which the residual stops falling steeply. Its fall
/// is taken beyond that for dense mixtures of the `signals` [n, features], which have their covariance and no sparsity.
[[nodiscard]] int64_t knee_length(const at::Tensor& dictionary, const at::Tensor& signals, int64_t most,
                                  bool nonnegative);

/// For other data: the length past which one more atom's `payoff` is below 1.
[[nodiscard]] int64_t paying_length(const at::Tensor& dictionary, const at::Tensor& signals, bool nonnegative);

/// The same, but at least 2. Atoms that were fitted to codes of one entry are cluster centres, beside which no second
/// one seems to pay.
[[nodiscard]] int64_t dense_length(const at::Tensor& dictionary, const at::Tensor& signals, bool nonnegative);

/// The shortest greedy codes that explain a `share` of the variance of `signals` [n, features], or else the longest.
[[nodiscard]] int64_t explaining_length(const at::Tensor& dictionary, const at::Tensor& signals, double share,
                                        bool nonnegative);

/// Follows the length that codes should have while the atoms improve. It takes the data for sparse until told
/// otherwise.
class LengthGuess {
 public:
  /// With `explain`, the length is the `explaining_length` for that share.
  explicit LengthGuess(std::optional<double> explain) : explain_(explain) {}

  /// Returns whether the `budget` has changed.
  bool revise(const at::Tensor& dictionary, const at::Tensor& signals, CodeBudget& budget);
  [[nodiscard]] bool is_dense() const { return dense_; }
  void take_for_dense() {
    dense_ = true;
    revisions_ = 0;
  }

  void exchange(auto& state) {
    state("dense", dense_);
    state("revisions", revisions_);
  }

 private:
  std::optional<double> explain_;
  bool dense_ = false;
  int64_t revisions_ = 0;
};

}  // namespace ds2p::internal
