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

/// For other data: the length past which one more atom does not pay. It pays if naming it, log(atoms), costs less than
/// it saves in describing the residuals, half their dimension times the logarithm of their fall in energy.
[[nodiscard]] int64_t paying_length(const at::Tensor& dictionary, const at::Tensor& signals, bool nonnegative);

/// The shortest greedy codes that explain a `share` of the variance of `signals` [n, features], or else the longest.
[[nodiscard]] int64_t explaining_length(const at::Tensor& dictionary, const at::Tensor& signals, double share,
                                        bool nonnegative);

/// Whether the usual code of `samples` ends by itself: it leaves next to nothing, or else one more atom would not pay,
/// and would do far less than its weakest entry. Codes of natural data only ever end because they are cut.
[[nodiscard]] bool codes_end(const at::Tensor& dictionary, const Source& samples, const Coding& coding,
                             const CodeBudget& budget);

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

struct SparsityTrial {
  double residual;  ///< The median share of a sample that the budget leaves.
  /// Whether that is next to nothing, or stops falling at the budget. That of natural data falls evenly, however small.
  bool sparse;

  [[nodiscard]] bool is_close() const { return residual < 0.2; }
};

/// What the unit atoms `dictionary` show of a few hundred of `samples`.
[[nodiscard]] SparsityTrial try_sparsity(const at::Tensor& dictionary, const Source& samples, const CodeBudget& budget);

}  // namespace ds2p::internal
