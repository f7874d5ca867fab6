/// The least-squares fit of one signal on a changing set of atoms.
#if defined(DS2P_KERNELS_CPU_ACTIVE_SET_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_ACTIVE_SET_INL_H
#undef DS2P_KERNELS_CPU_ACTIVE_SET_INL_H
#else
#define DS2P_KERNELS_CPU_ACTIVE_SET_INL_H
#endif

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include <ds2p/kernels/cpu/coder.h>
#include <ds2p/kernels/cpu/inverse_factor-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::cpu::HWY_NAMESPACE {

/// What a fit is drawn from.
template <typename T>
struct AtomPool {
  MatrixView<const T> atoms;  ///< Aligned and padded.
  MatrixView<const T> gram;   ///< Without data, inner products are computed as they are needed.
  T ridge = 0;
};

/// Keeps the x that minimises ‖y − x·D‖² + ridge·‖x‖² over the atoms in its slots, and that minimum, the energy.
template <typename T>
class ActiveSet {
 public:
  ActiveSet(const AtomPool<T>& pool, int64_t max_size)
      : pool_(pool),
        max_size_(max_size),
        factor_(max_size),
        atoms_(max_size + 1),
        coefficients_(max_size + 1),
        scratch_(max_size + 1),
        residual_(features()),
        combination_(features()) {}

  [[nodiscard]] int64_t size() const { return factor_.size(); }
  [[nodiscard]] int64_t features() const { return pool_.atoms.columns; }
  [[nodiscard]] const InverseFactor<T>& factor() const { return factor_; }
  [[nodiscard]] Support atoms() const { return Support(atoms_).first(size()); }
  /// The atoms that the factor's direction combines. The last is the one that came or went.
  [[nodiscard]] Support direction_atoms() const { return Support(atoms_).first(direction_size_); }
  [[nodiscard]] const T* coefficients() const { return coefficients_.data(); }
  /// How far the last change moved the fit along the factor's direction.
  [[nodiscard]] T step() const { return step_; }
  [[nodiscard]] T energy() const { return energy_; }
  /// The energy that rounding alone would leave, as of the last `refine`.
  [[nodiscard]] T rounding_energy() const { return rounding_energy_; }
  /// Whether the signal lies in the span, as far as the precision can tell.
  [[nodiscard]] bool exact() const { return energy_ <= rounding_energy_; }
  /// The sum of the terms that the energy was worked out from. Its error is about ε times this.
  [[nodiscard]] T turnover() const { return turnover_; }

  /// `known` is null, or holds 1 for each entry that counts and 0 for the others, where `signal` is 0 too.
  void start(const T* signal, const T* known) {
    set_zero(coefficients_.data(), size() + 1);
    factor_.clear();
    signal_ = signal;
    known_ = known;
    energy_ = turnover_ = signal_energy_ = dot(signal, signal, features());
    rounding_energy_ = 0;
  }

  /// Adds an atom, given its inner product with the residual, unless it depends on the others.
  [[nodiscard]] bool add(int32_t atom, T correlation) {
    const int64_t slot = size();
    if (slot == max_size_) return false;
    atoms_[slot] = atom;
    find_overlaps(slot);
    if (!factor_.append(scratch_.data(), scratch_[slot] + pool_.ridge)) return false;
    move(correlation / factor_.distance(), size());
    energy_ -= step_ * step_;
    return true;
  }

  /// The same, for a caller that has the atom's inner product with the signal instead.
  [[nodiscard]] bool add_by_signal(int32_t atom, T correlation) {
    if (!add(atom, 0)) return false;
    for (int64_t slot = 0; slot + 1 < size(); ++slot) correlation -= coefficients_[slot] * scratch_[slot];
    move(correlation / factor_.distance(), size());
    energy_ -= step_ * step_;
    return true;
  }

  /// Swaps `slot` with the last, and drops it there.
  void remove(int64_t slot) {
    factor_.remove(slot);
    const int64_t last = size();
    std::swap(atoms_[slot], atoms_[last]);
    std::swap(coefficients_[slot], coefficients_[last]);
    move(-coefficients_[last] * factor_.distance(), last + 1);
    coefficients_[last] = 0;
    energy_ += step_ * step_;
  }

  /// output = Σ weights[i] · atoms[i], on the known entries.
  void combine(const T* weights, Support atoms, T* output) const {
    multiply(weights, PackedTerms{atoms}, pool_.atoms, output);
    if (known_) multiply_entries(output, known_, output, features());
  }

  /// y − x·D, valid until the next call.
  const T* residual() {
    T* residual = residual_.data();
    combine(coefficients(), atoms(), residual);
    scale_row(T{-1}, residual, features());
    add_scaled(T{1}, signal_, residual, features());
    return residual;
  }

  /// Rids the fit and its energy of accumulated error by iterative refinement, and returns the residual.
  const T* refine() {
    residual();
    T* residual = residual_.data();
    T* correction = scratch_.data();
    const T magnitude = signal_energy_ + weighted_energy(coefficients(), factor_.energies(), size());
    rounding_energy_ = kEpsilon<T> * kEpsilon<T> * static_cast<T>(16 + size()) / 4 * magnitude;
    for (int round = 0; round < kMaxRefinements; ++round) {
      dots(residual, pool_.atoms, atoms(), correction);
      add_scaled(-pool_.ridge, coefficients(), correction, size());
      factor_.solve(correction);
      add_scaled(T{1}, correction, coefficients_.data(), size());
      combine(correction, atoms(), combination_.data());
      add_scaled(T{-1}, combination_.data(), residual, features());
      // Each round shrinks the error by the same ratio, so the next correction would be below rounding.
      if (weighted_energy(correction, factor_.energies(), size()) <= kEpsilon<T> * magnitude) break;
    }
    energy_ = dot(residual, residual, features());
    if (pool_.ridge > 0) energy_ += pool_.ridge * dot(coefficients(), coefficients(), size());
    turnover_ = energy_;
    return residual;
  }

  /// Drops the atoms that an exact fit can do without: their coefficients are rounding errors.
  void prune() {
    for (int64_t slot = size() - 1; slot >= 0; --slot) {
      const T coefficient = coefficients_[slot];
      if (coefficient * coefficient <= rounding_energy_ * factor_.inverse_diagonal(slot)) remove(slot);
    }
  }

 private:
  static constexpr int kMaxRefinements = 4;

  /// scratch[i] = ⟨atom in `slot`, atom in slot i⟩, for i up to `slot` itself.
  void find_overlaps(int64_t slot) {
    const Support atoms = Support(atoms_).first(slot + 1);
    if (pool_.gram.data) {
      // The rows of the earlier atoms are in the cache already.
      for (int64_t i = 0; i <= slot; ++i) scratch_[i] = pool_.gram.row(atoms[i])[atoms[slot]];
      return;
    }
    const T* atom = pool_.atoms.row(atoms[slot]);
    if (known_) multiply_entries(atom, known_, combination_.data(), features());
    dots(known_ ? combination_.data() : atom, pool_.atoms, atoms, scratch_.data());
  }

  void move(T step, int64_t slots) {
    step_ = step;
    direction_size_ = slots;
    add_scaled(step, factor_.direction(), coefficients_.data(), slots);
    turnover_ += step * step * factor_.amplification();
  }

  AtomPool<T> pool_;
  int64_t max_size_;
  InverseFactor<T> factor_;
  std::vector<int32_t> atoms_;
  PaddedRow<T> coefficients_;
  PaddedRow<T> scratch_;
  PaddedRow<T> residual_;
  PaddedRow<T> combination_;
  const T* signal_ = nullptr;
  const T* known_ = nullptr;
  int64_t direction_size_ = 0;
  T step_ = 0;
  T signal_energy_ = 0;
  T energy_ = 0;
  T turnover_ = 0;
  T rounding_energy_ = 0;
};

/// Appends the code whose entry for `atoms[i]` is `value(i)`, in order of atom and without its zeros.
template <typename T, typename Value>
void append_code(Support atoms, const Value& value, CodeBlock<T>& block) {
  const size_t first = block.values.size();
  block.indices.resize(first + atoms.size());
  block.values.resize(first + atoms.size());
  int32_t* indices = block.indices.data() + first;
  T* values = block.values.data() + first;
  // Counting ranks has no branch to mispredict, which at these sizes beats a sort.
  for (size_t i = 0; i < atoms.size(); ++i) {
    int32_t rank = 0;
    for (const int32_t other : atoms) rank += static_cast<int32_t>(other < atoms[i]);
    indices[rank] = atoms[i];
    values[rank] = static_cast<T>(value(i));
  }
  int32_t count = 0;
  for (size_t i = 0; i < atoms.size(); ++i) {
    indices[count] = indices[i];
    values[count] = values[i];
    count += static_cast<int32_t>(values[i] != 0);
  }
  block.counts.push_back(count);
  block.indices.resize(first + count);
  block.values.resize(first + count);
}

}  // namespace ds2p::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
