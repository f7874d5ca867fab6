#include <ds2p/kernels/cpu/atom_updates.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ds2p/kernels/cpu/atom_updates.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <ds2p/core/parallel.h>
#include <ds2p/kernels/cpu/products-inl.h>
#include <ds2p/kernels/cpu/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::cpu::HWY_NAMESPACE {
namespace {

// Returns false, and leaves the row, if it has no direction.
template <typename T>
bool normalise(T* row, int64_t count) {
  const T norm = std::sqrt(dot(row, row, count));
  if (!std::isnormal(norm)) return false;
  for (int64_t i = 0; i < count; ++i) row[i] /= norm;
  return true;
}

template <typename T>
void descend_coordinates(MatrixView<const T> gram, MatrixView<const T> targets, MatrixView<T> atoms) {
  PaddedMatrix<T> current(atoms);
  PaddedRow<T> next(atoms.columns);
  for (int64_t j = 0; j < atoms.rows; ++j) {
    const T usage = gram.row(j)[j];
    if (!(usage > 0)) continue;
    multiply(gram.row(j), AllTerms{atoms.rows}, std::as_const(current).view(), next.data());
    for (int64_t i = 0; i < atoms.columns; ++i) next[i] = current.row(j)[i] + (targets.row(j)[i] - next[i]) / usage;
    if (!normalise(next.data(), atoms.columns)) continue;
    std::copy_n(next.data(), atoms.columns, current.row(j));
    std::copy_n(next.data(), atoms.columns, atoms.row(j));
  }
}

// With R the users' residuals and x their coefficients, the atom d has E = R + xᵀd to fit. Then d⁺ ∝ xE and x⁺ = E·d⁺.
template <typename T>
void ksvd_sweep(SparseView<T> users, MatrixView<const T> given, bool nonnegative, MatrixView<T> atoms) {
  const int64_t features = atoms.columns;
  PaddedMatrix<T> residuals(given);
  PaddedRow<T> before(features);
  PaddedRow<T> after(features);
  std::vector<T> fitted;
  for (int64_t j = 0; j < atoms.rows; ++j) {
    const Support rows = users.support(j);
    const T* coefficients = users.row_values(j);
    std::copy_n(atoms.row(j), features, before.data());
    multiply(coefficients, PackedTerms{rows}, std::as_const(residuals).view(), after.data());
    add_scaled(std::inner_product(coefficients, coefficients + rows.size(), coefficients, T{0}), before.data(),
               after.data(), features);
    if (!normalise(after.data(), features)) continue;
    // E·d⁺ = R·d⁺ + x·⟨d, d⁺⟩, which needs no E, and takes several rows at a time.
    fitted.resize(rows.size());
    dots(after.data(), std::as_const(residuals).view(), rows, fitted.data());
    const T turn = dot(before.data(), after.data(), features);
    for (size_t i = 0; i < rows.size(); ++i) {
      const T coefficient = fitted[i] + coefficients[i] * turn;
      add_scaled(coefficients[i], before.data(), residuals.row(rows[i]), features);
      if (coefficient > 0 || !nonnegative) add_scaled(-coefficient, after.data(), residuals.row(rows[i]), features);
    }
    std::copy_n(after.data(), features, atoms.row(j));
  }
}

}  // namespace
}  // namespace ds2p::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds2p::cpu {

template <typename T>
void AtomUpdates<T>::add_code_gram(SparseView<T> codes, SparseView<T> users, MatrixView<T> gram) {
  constexpr int64_t kBlockAtoms = 32;
  for_each_block(users.rows, kBlockAtoms, [&](const Block& block, int /*worker*/) {
    for (int64_t atom = block.begin; atom < block.end; ++atom) {
      T* sums = gram.row(atom);
      for (int64_t use = users.offsets[atom]; use < users.offsets[atom + 1]; ++use) {
        const int32_t row = users.indices[use];
        const T weight = users.values[use];
        for (int64_t j = codes.offsets[row]; j < codes.offsets[row + 1]; ++j)
          sums[codes.indices[j]] += weight * codes.values[j];
      }
    }
  });
}

template <typename T>
void AtomUpdates<T>::descend_coordinates(MatrixView<const T> gram, MatrixView<const T> targets, MatrixView<T> atoms) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(descend_coordinates<T>)(gram, targets, atoms);
}

template <typename T>
void AtomUpdates<T>::ksvd_sweep(SparseView<T> users, MatrixView<const T> residuals, bool nonnegative,
                                MatrixView<T> atoms) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(ksvd_sweep<T>)(users, residuals, nonnegative, atoms);
}

template struct AtomUpdates<float>;
template struct AtomUpdates<double>;

}  // namespace ds2p::cpu
#endif
