/// The inverse of the Gram matrix of a changing set of atoms, in square-root form.
#if defined(DS2P_KERNELS_CPU_INVERSE_FACTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_INVERSE_FACTOR_INL_H
#undef DS2P_KERNELS_CPU_INVERSE_FACTOR_INL_H
#else
#define DS2P_KERNELS_CPU_INVERSE_FACTOR_INL_H
#endif

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include <ds2p/kernels/cpu/simd/products-inl.h>
#include <ds2p/kernels/cpu/simd/rows-inl.h>
#include <ds2p/kernels/cpu/simd/scaling-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// Holds M with MᵀM = G⁻¹: row i of M combines the atoms into vector i of an orthonormal basis of their span. Unlike
/// substitution in a Cholesky factor, products with M have no serial chain, and M need not stay triangular.
/// Atoms sit in slots 0 … size − 1, and vectors over the slots are zero beyond them.
template <typename T>
class InverseFactor {
 public:
  explicit InverseFactor(int64_t max_size)
      : energies_(max_size + 1), coordinates_(max_size + 1), direction_(max_size + 1), reflected_(max_size + 1) {}

  [[nodiscard]] int64_t size() const { return size_; }
  /// The squared norm of the atom in each slot.
  [[nodiscard]] const T* energies() const { return energies_.data(); }
  /// The weights, over the slots, of the unit vector that the span last gained or lost.
  [[nodiscard]] const T* direction() const { return direction_.data(); }
  /// The inner product of that vector with the atom that came or went, which is its distance from the others' span.
  [[nodiscard]] T distance() const { return distance_; }
  /// Entry (slot, slot) of G⁻¹.
  [[nodiscard]] T inverse_diagonal(int64_t slot) const { return dot(columns_.row(slot), columns_.row(slot), size_); }

  void clear() {
    for (int64_t i = 0; i < size_; ++i) {
      set_zero(rows_.row(i), size_);
      set_zero(columns_.row(i), size_);
    }
    size_ = 0;
  }

  /// Given an atom's inner products with the others, finds the weights of its projection on their span. Returns the
  /// projection's squared norm.
  HWY_INLINE T project(const T* overlaps, T* weights) {
    if (size_ == rows_.rows()) grow();
    combine(overlaps, columns_, coordinates_.data(), size_);
    combine(coordinates_.data(), rows_, weights, size_ + 1);
    return dot(coordinates_.data(), coordinates_.data(), size_);
  }

  /// Adds the atom that was last projected, given its squared norm and its squared distance from the span.
  HWY_INLINE void append(const T* weights, T energy, T pivot) {
    distance_ = std::sqrt(pivot);
    const Tag<T> tag;
    const Vector<T> scale = hn::Set(tag, 1 / distance_);
    T* direction = direction_.data();
    T* row = rows_.row(size_);
    for (int64_t i = 0; i <= size_; i += kLanes<T>) {
      const auto is_new = hn::Eq(hn::Iota(tag, 0), hn::Set(tag, static_cast<T>(size_ - i)));
      const Vector<T> entries = hn::IfThenElse(is_new, scale, hn::Mul(hn::Neg(scale), hn::Load(tag, weights + i)));
      hn::Store(entries, tag, direction + i);
      hn::Store(entries, tag, row + i);
    }
    for (int64_t i = 0; i <= size_; ++i) columns_.row(i)[size_] = direction[i];
    energies_[size_++] = energy;
  }

  /// Swaps `slot` with the last, and drops it there. A Householder reflection turns the basis so that only its last
  /// vector involves that atom.
  void remove(int64_t slot) {
    const int64_t last = size_ - 1;
    std::swap_ranges(columns_.row(slot), columns_.row(slot) + size_, columns_.row(last));
    for (int64_t i = 0; i < size_; ++i) std::swap(rows_.row(i)[slot], rows_.row(i)[last]);
    std::swap(energies_[slot], energies_[last]);

    T* normal = coordinates_.data();
    distance_ = 1 / std::sqrt(inverse_diagonal(last));
    set_zero(normal, size_);
    add_scaled(distance_, columns_.row(last), normal, size_);
    combine(normal, rows_, direction_.data(), size_);

    const T scale = -1 / (1 + std::abs(normal[last]));
    normal[last] += std::copysign(T{1}, normal[last]);
    combine(normal, rows_, reflected_.data(), size_);
    for (int64_t i = 0; i < last; ++i) {
      add_scaled(scale * normal[i], reflected_.data(), rows_.row(i), size_);
      add_scaled(scale * reflected_[i], normal, columns_.row(i), size_);
      rows_.row(i)[last] = columns_.row(i)[last] = 0;
    }
    set_zero(rows_.row(last), size_);
    set_zero(columns_.row(last), size_);
    size_ = last;
  }

  /// Replaces `vector` with G⁻¹ · vector.
  void solve(T* vector) {
    combine(vector, columns_, coordinates_.data(), size_);
    combine(coordinates_.data(), rows_, vector, size_);
  }

 private:
  /// output = weights · matrix. At these sizes latency rules, so even and odd terms are summed apart.
  HWY_INLINE void combine(const T* weights, const PaddedMatrix<T>& matrix, T* output, int64_t width) const {
    const Tag<T> tag;
    const int64_t size = size_;
    const MatrixView<const T> view = matrix.view();
    for (int64_t column = 0; column < width; column += kLanes<T>) {
      Vector<T> even = hn::Zero(tag);
      Vector<T> odd = hn::Zero(tag);
      int64_t i = 0;
      for (; i + 1 < size; i += 2) {
        even = hn::MulAdd(hn::Set(tag, weights[i]), hn::Load(tag, view.row(i) + column), even);
        odd = hn::MulAdd(hn::Set(tag, weights[i + 1]), hn::Load(tag, view.row(i + 1) + column), odd);
      }
      if (i < size) even = hn::MulAdd(hn::Set(tag, weights[i]), hn::Load(tag, view.row(i) + column), even);
      hn::Store(hn::Add(even, odd), tag, output + column);
    }
  }

  /// Memory follows the supports met, since an elastic net could allow every atom.
  HWY_NOINLINE void grow() {
    const int64_t capacity = std::max<int64_t>(2 * size_, 24);
    for (PaddedMatrix<T>* matrix : {&rows_, &columns_}) {
      PaddedMatrix<T> larger(capacity, capacity);
      for (int64_t i = 0; i < size_; ++i) std::copy_n(matrix->row(i), size_, larger.row(i));
      *matrix = std::move(larger);
    }
  }

  int64_t size_ = 0;
  PaddedMatrix<T> rows_;
  PaddedMatrix<T> columns_;
  PaddedRow<T> energies_;
  PaddedRow<T> coordinates_;
  PaddedRow<T> direction_;
  PaddedRow<T> reflected_;
  T distance_ = 0;
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
