/// The least-squares fit of one signal on a changing set of atoms.
#if defined(DS2P_KERNELS_CPU_ACTIVE_SET_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_ACTIVE_SET_INL_H
#undef DS2P_KERNELS_CPU_ACTIVE_SET_INL_H
#else
#define DS2P_KERNELS_CPU_ACTIVE_SET_INL_H
#endif

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include <ds2p/kernels/cpu/coders/coder.h>
#include <ds2p/kernels/cpu/coders/inverse_factor-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// What a fit is drawn from.
template <typename T>
struct AtomPool {
  MatrixView<const T> atoms;  ///< Aligned and padded.
  MatrixView<const T> gram;   ///< Without data, inner products are computed as they are needed.
  T ridge = 0;
};

/// An atom that could join a fit.
template <typename T>
struct Candidate {
  T correlation;    ///< Its inner product with the residual.
  T pivot;          ///< Its squared distance from the span.
  T amplification;  ///< Σ (weight · ‖atom‖)² over the unit vector that it adds, which magnifies squared errors.

  /// Beyond this, rounding errors are a worse loss than doing without the atom.
  [[nodiscard]] bool is_independent() const {
    return amplification * kEpsilon<T> < 1 && pivot >= std::numeric_limits<T>::min();
  }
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
        projection_(max_size + 1),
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
  /// What that added to the turnover.
  [[nodiscard]] T step_turnover() const { return step_turnover_; }
  /// The weights of the last candidate's projection on the span.
  [[nodiscard]] const T* projection() const { return projection_.data(); }
  [[nodiscard]] bool is_full() const { return size() == max_size_; }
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
    ill_conditioned_ = false;
  }

  /// Looks at an atom, given its inner product with the residual. Near a singularity, that is worked out afresh.
  [[nodiscard]] HWY_INLINE Candidate<T> propose(int32_t atom, T correlation) {
    atoms_[size()] = atom;
    find_overlaps();
    atom_energy_ = scratch_[size()] + pool_.ridge;
    const T pivot = atom_energy_ - factor_.project(scratch_.data(), projection_.data());
    const T weight = projection_weight();
    if (ill_conditioned_ || pivot * kWellConditioned <= weight) return orthogonalise(atom);
    return {correlation, pivot, weight / pivot};
  }

  /// Adds the atom that was last proposed, which must be independent.
  HWY_INLINE void add(const Candidate<T>& candidate) {
    factor_.append(projection(), atom_energy_, candidate.pivot);
    ill_conditioned_ |= candidate.amplification > kWellConditioned;
    move(candidate.correlation / factor_.distance(), size(), candidate.amplification);
    energy_ -= step_ * step_;
  }

  /// Swaps `slot` with the last, and drops it there.
  void remove(int64_t slot) {
    factor_.remove(slot);
    const int64_t last = size();
    std::swap(atoms_[slot], atoms_[last]);
    std::swap(coefficients_[slot], coefficients_[last]);
    move(-coefficients_[last] * factor_.distance(), last + 1,
         weighted_energy(factor_.direction(), factor_.energies(), last + 1));
    coefficients_[last] = 0;
    energy_ += step_ * step_;
  }

  /// output = Σ weights[i] · atoms[i], on the known entries.
  void combine(const T* weights, Support atoms, T* output) const {
    multiply(weights, PackedTerms{atoms}, pool_.atoms, output);
    if (known_) multiply_entries(output, known_, output, features());
  }

  /// y − x·D, valid until the next call.
  const T* residual() { return subtract(signal_, coefficients()); }

  /// Rids the fit and its energy of accumulated error, and returns the residual.
  const T* refine() {
    residual();
    const T magnitude = polish(coefficients_.data(), signal_energy_);
    rounding_energy_ = kEpsilon<T> * kEpsilon<T> * static_cast<T>(16 + size()) / 4 * magnitude;
    turnover_ = energy_ = residual_energy(coefficients());
    return residual_.data();
  }

  /// Drops the atoms that an exact fit can do without: their coefficients are rounding errors.
  void prune() {
    for (int64_t slot = size() - 1; slot >= 0; --slot) {
      const T coefficient = coefficients_[slot];
      // Near a singularity, dropping even a large coefficient may cost little. That one is no rounding error.
      const T sensitivity = std::min(factor_.inverse_diagonal(slot), kWellConditioned / factor_.energies()[slot]);
      if (coefficient * coefficient <= rounding_energy_ * sensitivity) remove(slot);
    }
  }

 private:
  static constexpr int kMaxRefinements = 4;

  /// Up to this amplification, inner products alone keep the factor accurate.
  static constexpr T kWellConditioned = sizeof(T) == 4 ? 256 : 1e4;

  [[nodiscard]] T projection_weight() const {
    return atom_energy_ + weighted_energy(projection(), factor_.energies(), size());
  }

  /// Sets the residual to target − weights·D.
  const T* subtract(const T* target, const T* weights) {
    const Tag<T> tag;
    T* residual = residual_.data();
    multiply(weights, PackedTerms{atoms()}, pool_.atoms, residual);
    for (int64_t i = 0, count = features(); i < count; i += kLanes<T>) {
      hn::Store(hn::Sub(hn::Load(tag, target + i), hn::Load(tag, residual + i)), tag, residual + i);
    }
    if (known_) multiply_entries(residual, known_, residual, features());
    return residual;
  }

  [[nodiscard]] T residual_energy(const T* weights) const {
    const T energy = dot(residual_.data(), residual_.data(), features());
    return pool_.ridge > 0 ? energy + pool_.ridge * dot(weights, weights, size()) : energy;
  }

  /// Iterative refinement: moves what is left of the span in the residual over to `weights`. Returns the summed
  /// squared norms of the terms of that residual, which sets the scale of its rounding.
  T polish(T* weights, T target_energy) {
    T* correction = scratch_.data();
    for (int round = 1;; ++round) {
      dots(residual_.data(), pool_.atoms, atoms(), correction);
      if (pool_.ridge > 0) add_scaled(-pool_.ridge, weights, correction, size());
      factor_.solve(correction);
      add_scaled(T{1}, correction, weights, size());
      combine(correction, atoms(), combination_.data());
      add_scaled(T{-1}, combination_.data(), residual_.data(), features());
      const T magnitude = target_energy + weighted_energy(weights, factor_.energies(), size());
      // Each round shrinks the error by the same ratio, so after one this small the next would be lost in rounding.
      const bool converged = weighted_energy(correction, factor_.energies(), size()) <= kEpsilon<T> * magnitude;
      if (converged || round == kMaxRefinements) return magnitude;
    }
  }

  /// A Gram matrix squares the condition number. The atom's explicit remainder outside the span does not.
  HWY_NOINLINE Candidate<T> orthogonalise(int32_t atom) {
    const T* remainder = subtract(pool_.atoms.row(atom), projection());
    polish(projection_.data(), atom_energy_);
    const T pivot = residual_energy(projection()) + pool_.ridge;
    return {dot(remainder, signal_, features()), pivot, projection_weight() / pivot};
  }

  /// scratch[i] = ⟨proposed atom, atom in slot i⟩, up to the slot that it would take itself.
  HWY_INLINE void find_overlaps() {
    const int64_t slot = size();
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

  HWY_INLINE void move(T step, int64_t slots, T amplification) {
    step_ = step;
    direction_size_ = slots;
    add_scaled(step, factor_.direction(), coefficients_.data(), slots);
    step_turnover_ = step * step * amplification;
    turnover_ += step_turnover_;
  }

  AtomPool<T> pool_;
  int64_t max_size_;
  InverseFactor<T> factor_;
  std::vector<int32_t> atoms_;
  PaddedRow<T> coefficients_;
  PaddedRow<T> projection_;
  PaddedRow<T> scratch_;
  PaddedRow<T> residual_;
  PaddedRow<T> combination_;
  const T* signal_ = nullptr;
  const T* known_ = nullptr;
  int64_t direction_size_ = 0;
  bool ill_conditioned_ = false;
  T step_ = 0;
  T step_turnover_ = 0;
  T atom_energy_ = 0;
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

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
