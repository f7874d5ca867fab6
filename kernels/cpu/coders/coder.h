/// The sparse coders, on plain arrays whose shapes and options the caller has checked.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <ds2p/core/coder_options.h>
#include <ds2p/kernels/cpu/views.h>

namespace ds2p::internal::cpu {

/// The codes of consecutive signals, with the indices of each in ascending order.
template <typename T>
struct CodeBlock {
  std::vector<int32_t> counts;
  std::vector<int32_t> indices;
  std::vector<T> values;
};

template <typename T>
using CodeBlocks = std::vector<CodeBlock<T>>;

/// Signals [n, features], and which of their entries to ignore. `missing` has no data if all are known.
template <typename T>
struct Batch {
  MatrixView<const T> signals;
  MatrixView<const bool> missing;
};

/// A dictionary, laid out for one instruction set.
template <typename T>
class Coder {
 public:
  virtual ~Coder() = default;
  [[nodiscard]] virtual CodeBlocks<T> encode(const Batch<T>& batch, const OmpOptions& options) const = 0;
  [[nodiscard]] virtual CodeBlocks<T> encode(const Batch<T>& batch, const LassoOptions& options) const = 0;
  [[nodiscard]] virtual CodeBlocks<T> encode(const Batch<T>& batch, const ThresholdOptions& options) const = 0;
};

/// The length of a code that `expected_signals` assumes.
inline constexpr int64_t kTypicalSteps = 4;

template <typename T>
[[nodiscard]] std::shared_ptr<const Coder<T>> make_coder(MatrixView<const T> dictionary, int64_t expected_signals);

/// Least squares on the support of each row of `codes`.
template <typename T>
[[nodiscard]] CodeBlocks<T> refit(MatrixView<const T> dictionary, const Batch<T>& batch, SparseView<T> codes,
                                  bool nonnegative);

/// signals = codes · dictionary
template <typename T>
void reconstruct(SparseView<T> codes, MatrixView<const T> dictionary, MatrixView<T> signals);

}  // namespace ds2p::internal::cpu
