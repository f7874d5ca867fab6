/// Layers, and stacks of their dictionaries. Rows are atoms and layer 1 is the deepest: signals = codes · D_1 ⋯ D_L.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

namespace ds2p {

/// [atoms, features] each, where one layer's features are the next layer's atoms.
using Dictionaries = std::vector<at::Tensor>;

/// Most atoms in a layer, and most features.
inline constexpr double kMaxWidth = 1 << 20;

/// One dictionary as a linear map from codes to signals, with what its atoms may hold. The reference unroll and the
/// decoder know a layer only by these methods.
struct Layer {
  at::Tensor atoms;      ///< [atoms, features]
  int64_t sparsity = 0;  ///< Most non-zeros in an atom, or 0 for no limit.
  bool nonnegative = false;
  /// Products have the same bits at any thread count, but no forward-mode derivative. Otherwise they are ATen's own.
  bool equal_bits = false;

  /// codes [n, atoms] -> signals [n, features]
  [[nodiscard]] at::Tensor apply(const at::Tensor& codes) const;
  /// signals [n, features] -> their inner products with the atoms, [n, atoms].
  [[nodiscard]] at::Tensor adjoint(const at::Tensor& signals) const;
  /// The nearest unit atoms that it may hold.
  [[nodiscard]] at::Tensor projected() const;
  /// ‖D‖₂² by Lanczos iteration from a fixed start. It can fall short, by about a percent at worst.
  [[nodiscard]] double squared_norm() const;
};

/// Refuses a stack that is empty, not of matrices, mixed in type or device, or whose shapes do not chain.
void check_stack(at::TensorList dictionaries);

[[nodiscard]] std::vector<int64_t> atom_counts(at::TensorList dictionaries);

/// D_1 ⋯ D_L: [atoms of layer 1, features]. Its rows need not have unit norm.
[[nodiscard]] at::Tensor product(at::TensorList dictionaries);

/// The stack with unit atoms and the same product up to the scale of its rows: from layer L inward, the norms that
/// one layer loses multiply the columns of the layer below.
[[nodiscard]] Dictionaries normalised(Dictionaries dictionaries);

}  // namespace ds2p
