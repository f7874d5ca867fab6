/// The inner loops of dictionary updates, for float and double.
#pragma once

#include <ds2p/kernels/cpu/views.h>

namespace ds2p::internal::cpu {

template <typename T>
struct AtomUpdates {
  /// gram [atoms, atoms] += XᵀX, from the codes X and their transpose.
  static void add_code_gram(SparseView<T> codes, SparseView<T> users, MatrixView<T> gram);

  /// One pass of block coordinate descent on ½·tr(DᵀAD) − tr(DᵀB) over unit atoms, for A = `gram` and B = `targets`.
  /// Atoms that no code has used stay as they are.
  static void descend_coordinates(MatrixView<const T> gram, MatrixView<const T> targets, bool nonnegative_atoms,
                                  MatrixView<T> atoms);

  /// So many `sweeps` of coordinate descent on ½·tr(VᵀAV) − tr(VᵀB) over V ≥ 0, for A = `gram` and B = `targets`.
  static void descend_nonnegative(MatrixView<const T> gram, MatrixView<const T> targets, int64_t sweeps,
                                  MatrixView<T> values);

  /// One K-SVD pass. Each atom in turn, with its coefficients, takes a power step toward the best rank-one fit of what
  /// its users leave without it. `users` is the transpose of the codes, and `residuals` is [n, features].
  static void ksvd_sweep(SparseView<T> users, MatrixView<const T> residuals, bool nonnegative_codes,
                         bool nonnegative_atoms, MatrixView<T> atoms);
};

}  // namespace ds2p::internal::cpu
