/// Batch sparse coders on the CPU, in float32 or float64. Atoms and signals are rows, so signals ≈ codes · dictionary.
/// Atoms may have any norm, be zero or repeat. Results are the same at any thread count.
///
///     const SparseCodes codes = lasso(dictionary, signals, {.lambda = 0.15});
///     const at::Tensor residuals = signals - reconstruct(codes, dictionary);
#pragma once

#include <cstdint>
#include <memory>
#include <variant>

#include <ATen/core/Tensor.h>

#include <ds2p/core/coder_options.h>
#include <ds2p/core/sparse_codes.h>

namespace ds2p {

namespace internal::cpu {
template <typename T>
class Coder;
}  // namespace internal::cpu

using CoderOptions = std::variant<OmpOptions, LassoOptions, ThresholdOptions>;

/// A dictionary [atoms, features] prepared once (packing, Gram matrix) for any number of batches. A signal's code does
/// not depend on the batch that it comes in. Cheap to copy; const calls are thread-safe.
class SparseCoder {
 public:
  /// `expected_signals`: about how many signals it will code in all, which decides whether a Gram matrix pays.
  SparseCoder(const at::Tensor& dictionary, int64_t expected_signals);
  /// The same, if the options are known too: with long codes it pays sooner, and with thresholding never.
  SparseCoder(const at::Tensor& dictionary, int64_t expected_signals, const CoderOptions& options);

  /// signals [n, features] -> codes [n, atoms]. `missing` is undefined, or bool [n, features] and true where an entry
  /// is missing; its value is then ignored, NaN included.
  [[nodiscard]] SparseCodes encode(const at::Tensor& signals, const CoderOptions& options,
                                   const at::Tensor& missing = {}) const;

 private:
  std::variant<std::shared_ptr<const internal::cpu::Coder<float>>, std::shared_ptr<const internal::cpu::Coder<double>>>
      kernel_;
  at::ScalarType dtype_;
  int64_t atoms_;
  int64_t features_;
};

/// Greedy coding: each step adds the atom that lowers the residual most, then refits.
/// dictionary [atoms, features], signals [n, features], missing as for `SparseCoder::encode` -> codes [n, atoms].
[[nodiscard]] SparseCodes omp(const at::Tensor& dictionary, const at::Tensor& signals, const OmpOptions& options,
                              const at::Tensor& missing = {});

/// The exact lasso or elastic net, by homotopy. Shapes as for `omp`.
[[nodiscard]] SparseCodes lasso(const at::Tensor& dictionary, const at::Tensor& signals, const LassoOptions& options,
                                const at::Tensor& missing = {});

/// The strongest correlations. Shapes as for `omp`.
[[nodiscard]] SparseCodes threshold(const at::Tensor& dictionary, const at::Tensor& signals,
                                    const ThresholdOptions& options, const at::Tensor& missing = {});

/// Least squares on each row's given support; the values of `codes` are ignored. Atoms that are zero or depend on the
/// others are dropped; with `nonnegative`, so are those that would turn negative. The cost follows the supports.
/// dictionary [atoms, features], signals [n, features], codes [n, atoms], missing as for `omp` -> codes [n, atoms].
[[nodiscard]] SparseCodes refit(const at::Tensor& dictionary, const at::Tensor& signals, const SparseCodes& codes,
                                bool nonnegative = false, const at::Tensor& missing = {});

/// codes [n, atoms] · dictionary [atoms, features] -> [n, features].
[[nodiscard]] at::Tensor reconstruct(const SparseCodes& codes, const at::Tensor& dictionary);

}  // namespace ds2p
