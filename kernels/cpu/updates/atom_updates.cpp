#include <ds2p/kernels/cpu/updates/atom_updates.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ds2p/kernels/cpu/updates/atom_updates.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <ds2p/core/runtime/parallel.h>
#include <ds2p/kernels/cpu/simd/products-inl.h>
#include <ds2p/kernels/cpu/simd/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {
namespace {

// To the nearest atom that is allowed. Returns false if the row has no such direction.
template <typename T>
bool normalise(T* row, int64_t count, bool nonnegative) {
  if (nonnegative) std::transform(row, row + count, row, [](T value) { return std::max(value, T{0}); });
  const T norm = std::sqrt(dot(row, row, count));
  if (!std::isnormal(norm)) return false;
  for (int64_t i = 0; i < count; ++i) row[i] /= norm;
  return true;
}

template <typename T>
void descend_coordinates(MatrixView<const T> gram, MatrixView<const T> targets, bool nonnegative_atoms,
                         MatrixView<T> atoms) {
  PaddedMatrix<T> current(atoms);
  PaddedRow<T> next(atoms.columns);
  for (int64_t j = 0; j < atoms.rows; ++j) {
    const T usage = gram.row(j)[j];
    if (!(usage > 0)) continue;
    multiply(gram.row(j), AllTerms{atoms.rows}, std::as_const(current).view(), next.data());
    for (int64_t i = 0; i < atoms.columns; ++i) next[i] = current.row(j)[i] + (targets.row(j)[i] - next[i]) / usage;
    if (!normalise(next.data(), atoms.columns, nonnegative_atoms)) continue;
    std::copy_n(next.data(), atoms.columns, current.row(j));
    std::copy_n(next.data(), atoms.columns, atoms.row(j));
  }
}

// Columns do not interact, so a few at a time take all their sweeps in the cache.
template <typename T>
void descend_nonnegative(MatrixView<const T> gram, MatrixView<const T> targets, int64_t sweeps, MatrixView<T> values) {
  PaddedMatrix<T> current(values);
  const PaddedMatrix<T> wanted(targets);
  PaddedRow<T> reached(values.columns);
  const Tag<T> tag;
  for (int64_t turn = 0; turn < sweeps * values.rows; ++turn) {
    const int64_t j = turn % values.rows;
    if (!std::isnormal(gram.row(j)[j])) continue;
    multiply(gram.row(j), AllTerms{values.rows}, std::as_const(current).view(), reached.data());
    const Vector<T> step = hn::Set(tag, 1 / gram.row(j)[j]);
    for (int64_t i = 0; i < values.columns; i += static_cast<int64_t>(hn::Lanes(tag))) {
      const Vector<T> slope = hn::Sub(hn::Load(tag, wanted.row(j) + i), hn::Load(tag, reached.data() + i));
      hn::Store(hn::ZeroIfNegative(hn::MulAdd(step, slope, hn::Load(tag, current.row(j) + i))), tag,
                current.row(j) + i);
    }
  }
  for (int64_t j = 0; j < values.rows; ++j) std::copy_n(current.row(j), values.columns, values.row(j));
}

// With R the users' residuals and x their coefficients, the atom d has E = R + xᵀd to fit. Then d⁺ ∝ xE and x⁺ = E·d⁺.
// The atoms take turns, so threads share the users of each.
template <typename T>
class KsvdSweep {
 public:
  KsvdSweep(MatrixView<const T> residuals, bool nonnegative_codes, bool nonnegative_atoms)
      : features_(residuals.columns),
        block_users_(ceil_div(kBlockValues, features_)),
        nonnegative_codes_(nonnegative_codes),
        nonnegative_atoms_(nonnegative_atoms),
        residuals_(residuals),
        parts_(ceil_div(residuals.rows, block_users_), features_),
        before_(features_),
        after_(features_),
        fitted_(residuals.rows) {}

  void update(T* atom, Support users, const T* coefficients) {
    std::copy_n(atom, features_, before_.data());
    if (!find_direction(users, coefficients)) return;
    refit(users, coefficients);
    std::copy_n(after_.data(), features_, atom);
  }

 private:
  static constexpr int64_t kBlockValues = 1 << 14;

  bool find_direction(Support users, const T* coefficients) {
    for_each_block(std::ssize(users), block_users_, [&](const Block& block, int /*worker*/) {
      multiply(coefficients + block.begin, PackedTerms{users.subspan(block.begin, block.size())},
               std::as_const(residuals_).view(), parts_.row(block.index));
    });
    const T energy = std::inner_product(coefficients, coefficients + users.size(), coefficients, T{0});
    for (int64_t i = 0; i < features_; ++i) after_[i] = energy * before_[i];
    for (int64_t part = 0; part < ceil_div(std::ssize(users), block_users_); ++part)
      add_scaled(T{1}, parts_.row(part), after_.data(), features_);
    return normalise(after_.data(), features_, nonnegative_atoms_);
  }

  // E·d⁺ = R·d⁺ + x·⟨d, d⁺⟩, which needs no E, and takes several rows at a time.
  void refit(Support users, const T* coefficients) {
    const T turn = dot(before_.data(), after_.data(), features_);
    for_each_block(std::ssize(users), block_users_, [&](const Block& block, int /*worker*/) {
      dots(after_.data(), std::as_const(residuals_).view(), users.subspan(block.begin, block.size()),
           fitted_.data() + block.begin);
      for (int64_t i = block.begin; i < block.end; ++i) {
        const T coefficient = fitted_[i] + coefficients[i] * turn;
        T* residual = residuals_.row(users[i]);
        add_scaled(coefficients[i], before_.data(), residual, features_);
        if (coefficient > 0 || !nonnegative_codes_) add_scaled(-coefficient, after_.data(), residual, features_);
      }
    });
  }

  int64_t features_;
  int64_t block_users_;
  bool nonnegative_codes_;
  bool nonnegative_atoms_;
  PaddedMatrix<T> residuals_;
  PaddedMatrix<T> parts_;  // Each block's share of xR.
  PaddedRow<T> before_;
  PaddedRow<T> after_;
  std::vector<T> fitted_;
};

template <typename T>
void ksvd_sweep(SparseView<T> users, MatrixView<const T> residuals, bool nonnegative_codes, bool nonnegative_atoms,
                MatrixView<T> atoms) {
  KsvdSweep<T> sweep(residuals, nonnegative_codes, nonnegative_atoms);
  for (int64_t j = 0; j < atoms.rows; ++j) sweep.update(atoms.row(j), users.support(j), users.row_values(j));
}

}  // namespace
}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds2p::internal::cpu {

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
void AtomUpdates<T>::descend_coordinates(MatrixView<const T> gram, MatrixView<const T> targets, bool nonnegative_atoms,
                                         MatrixView<T> atoms) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(descend_coordinates<T>)(gram, targets, nonnegative_atoms, atoms);
}

template <typename T>
void AtomUpdates<T>::descend_nonnegative(MatrixView<const T> gram, MatrixView<const T> targets, int64_t sweeps,
                                         MatrixView<T> values) {
  constexpr int64_t kBlockColumns = 128;
  for_each_block(values.columns, kBlockColumns, [&](const Block& block, int /*worker*/) {
    HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(descend_nonnegative<T>)(
        gram, {targets.data + block.begin, targets.rows, block.size(), targets.stride}, sweeps,
        {values.data + block.begin, values.rows, block.size(), values.stride});
  });
}

template <typename T>
void AtomUpdates<T>::ksvd_sweep(SparseView<T> users, MatrixView<const T> residuals, bool nonnegative_codes,
                                bool nonnegative_atoms, MatrixView<T> atoms) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(ksvd_sweep<T>)(users, residuals, nonnegative_codes, nonnegative_atoms, atoms);
}

template struct AtomUpdates<float>;
template struct AtomUpdates<double>;

}  // namespace ds2p::internal::cpu
#endif
