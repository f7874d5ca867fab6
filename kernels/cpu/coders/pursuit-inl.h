/// What OMP and the homotopy share. Both change a least-squares fit by one atom a step. That moves it along one unit
/// vector, and all that they track for the other atoms follows from the inner products of those with it, its *image*.
#if defined(DS2P_KERNELS_CPU_PURSUIT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_PURSUIT_INL_H
#undef DS2P_KERNELS_CPU_PURSUIT_INL_H
#else
#define DS2P_KERNELS_CPU_PURSUIT_INL_H
#endif

#include <cmath>
#include <cstdint>
#include <span>
#include <utility>

#include <ds2p/kernels/cpu/coders/active_set-inl.h>
#include <ds2p/kernels/cpu/coders/dictionary-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// The part of each correlation that counts: its magnitude, or its value if codes are non-negative, less its possible
/// rounding error. So no copy of an active atom is ever chosen.
template <typename T>
struct Significance {
  Vector<T> ignored_sign;
  Vector<T> noise;
  const T* norms;

  HWY_INLINE Vector<T> operator()(Vector<T> correlations, int64_t atom) const {
    return hn::NegMulAdd(noise, hn::Load(Tag<T>{}, norms + atom), hn::AndNot(ignored_sign, correlations));
  }
};

/// A fit, and the inner products of its residual with every atom. Those of the active atoms are exactly zero.
template <typename T>
class Pursuit {
 public:
  Pursuit(const Dictionary<T>& dictionary, const AtomPool<T>& pool, int64_t max_size, bool nonnegative)
      : dictionary_(dictionary),
        fit_(pool, max_size),
        nonnegative_(nonnegative),
        max_steps_(16 * max_size + 32 * dictionary.size()),
        passed_over_(dictionary.size()) {}

  [[nodiscard]] const Dictionary<T>& dictionary() const { return dictionary_; }
  [[nodiscard]] const Signal<T>& signal() const { return signal_; }
  [[nodiscard]] ActiveSet<T>& fit() { return fit_; }
  [[nodiscard]] const ActiveSet<T>& fit() const { return fit_; }
  /// What turns a coefficient into one for the dictionary and signal as given.
  [[nodiscard]] double code_scale() const { return dictionary_.scale() / signal_.scale; }
  /// Bounds the time, should rounding make the steps cycle.
  [[nodiscard]] bool out_of_steps() const { return steps_ >= max_steps_; }

  [[nodiscard]] Significance<T> significance() const {
    const Tag<T> tag;
    return {nonnegative_ ? hn::Zero(tag) : hn::SignBit(tag), hn::Set(tag, 2 * kEpsilon<T> * std::sqrt(turnover_)),
            signal_.norms};
  }

  void start(const Signal<T>& signal) {
    signal_ = signal;
    fit_.start(signal.values, signal.known);
    turnover_ = fit_.energy();
    steps_ = 0;
    readmit();
  }

  [[nodiscard]] HWY_INLINE Candidate<T> propose(int32_t atom) { return fit_.propose(atom, signal_.correlations[atom]); }

  /// Keeps an atom out of `choose` until the next step.
  void pass_over(int32_t atom) {
    passed_over_[atom] = 1;
    any_passed_over_ = true;
  }

  /// The best atom by `scores(i)`, of those not passed over.
  template <typename Scores>
  HWY_NOINLINE Best<T> choose(const Scores& scores) const {
    const Tag<T> tag;
    return find_best<T>(dictionary_.size(), [&](int64_t i) HWY_ATTR {
      return hn::IfThenElseZero(hn::Eq(hn::Load(tag, passed_over_.data() + i), hn::Zero(tag)), scores(i));
    });
  }

  HWY_INLINE void add(const Candidate<T>& candidate) {
    fit_.add(candidate);
    signal_.correlations[fit_.atoms().back()] = 0;
    record_step();
  }

  void remove(int64_t slot) {
    fit_.remove(slot);
    record_step();
  }

  /// Puts the entries of the last step's image that are known exactly in place of their rounded values.
  void correct(T* image) const {
    const Support moved = fit_.direction_atoms();
    image[moved.back()] = fit_.factor().distance();
    for (const int32_t atom : fit_.atoms()) image[atom] = 0;
  }

  /// Computes the correlations afresh if the residual has shrunk so far that their errors matter. Says whether it did.
  bool reanchor() {
    if (fit_.exact() || fit_.energy() >= kEpsilon<T> * turnover_) return false;
    const T* residual = fit_.refine();
    dictionary_.packed().correlate(std::span(&residual, 1), &signal_.correlations);
    for (const int32_t atom : fit_.atoms()) signal_.correlations[atom] = 0;
    turnover_ = fit_.energy();
    return true;
  }

 private:
  /// Once the energy is below this share of the terms that it came from, half its digits have cancelled.
  static constexpr T kCancellation = sizeof(T) == 4 ? 1e-3 : 1e-7;

  void readmit() {
    if (std::exchange(any_passed_over_, false)) set_zero(passed_over_.data(), dictionary_.size());
  }

  HWY_INLINE void record_step() {
    readmit();
    ++steps_;
    turnover_ += fit_.step_turnover();
    if (fit_.energy() < kCancellation * fit_.turnover()) fit_.refine();
  }

  const Dictionary<T>& dictionary_;
  ActiveSet<T> fit_;
  Signal<T> signal_{};
  bool nonnegative_;
  int64_t max_steps_;
  PaddedRow<T> passed_over_;
  bool any_passed_over_ = false;
  int64_t steps_ = 0;
  /// Like the fit's turnover, since the correlations were last computed afresh.
  T turnover_ = 0;
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
