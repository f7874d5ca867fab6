/// Order-recursive matching pursuit: each step adds the atom that lowers the residual most. With c its inner product
/// with the residual and n its squared distance from the span, an atom lowers the energy by c²/n.
#if defined(DS2P_KERNELS_CPU_OMP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_OMP_INL_H
#undef DS2P_KERNELS_CPU_OMP_INL_H
#else
#define DS2P_KERNELS_CPU_OMP_INL_H
#endif

#include <algorithm>
#include <cstdint>
#include <limits>

#include <ds2p/kernels/cpu/coders/feasible_point-inl.h>
#include <ds2p/kernels/cpu/coders/pursuit-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

template <typename T>
class Omp {
 public:
  Omp(const Dictionary<T>& dictionary, MatrixView<const T> gram, const OmpOptions& options)
      : options_(options),
        pursuit_(dictionary, {dictionary.atoms(), gram}, std::min(options.sparsity, dictionary.features()),
                 options.nonnegative),
        distances_(dictionary.size()),
        feasible_(std::min(options.sparsity, dictionary.features())) {}

  [[nodiscard]] const ActiveSet<T>& fit() const { return pursuit_.fit(); }

  /// Takes the first step. Like `advance`, it says whether it needs that step's image to go on.
  bool start(const Signal<T>& signal) {
    pursuit_.start(signal);
    const T tolerance = saturate<T>(options_.tolerance * signal.scale);
    const T min_gain = saturate<T>(options_.min_gain * signal.scale);
    least_gain_ = min_gain * min_gain;
    // No atom can gain more than is left.
    target_energy_ = std::max(tolerance * tolerance, least_gain_);
    blocking_ = {};
    feasible_.clear();
    if (done()) return false;
    const Tag<T> tag;
    const Gains gains = this->gains();
    T* distances = distances_.data();
    return add(find_best<T>(pursuit_.dictionary().size(), [=](int64_t i) HWY_ATTR {
      // The excess outweighs later cancellation, which would otherwise flatter atoms close to the span.
      const Vector<T> norms = hn::Load(tag, signal.norms + i);
      hn::Store(hn::Mul(hn::Mul(norms, hn::Set(tag, 1 + 16 * kEpsilon<T>)), norms), tag, distances + i);
      return gains(i);
    }));
  }

  bool advance(T* image) {
    pursuit_.correct(image);
    const Tag<T> tag;
    const Gains gains = this->gains();
    T* correlations = pursuit_.signal().correlations;
    T* distances = distances_.data();
    const Vector<T> step = hn::Set(tag, fit().step());
    const bool grew = std::ssize(fit().direction_atoms()) == fit().size();
    const Vector<T> flip = grew ? hn::Zero(tag) : hn::SignBit(tag);
    if (!grew) distances[fit().direction_atoms().back()] = 0;
    const Best<T> best = find_best<T>(pursuit_.dictionary().size(), [=](int64_t i) HWY_ATTR {
      const Vector<T> along = hn::Load(tag, image + i);
      const Vector<T> correlation = hn::NegMulAdd(step, along, hn::Load(tag, correlations + i));
      const Vector<T> distance = hn::NegMulAdd(hn::Xor(along, flip), along, hn::Load(tag, distances + i));
      hn::Store(correlation, tag, correlations + i);
      hn::Store(distance, tag, distances + i);
      return gains(correlation, distance, i);
    });
    if (blocking_.score > 0) {
      pursuit_.remove(blocking_.index);
      feasible_.remove(blocking_.index, fit().size());
      return review();
    }
    return add(pursuit_.reanchor() ? pursuit_.choose(this->gains()) : best);
  }

  void finish(CodeBlock<T>& block) {
    const bool blocked = blocking_.score > 0;
    if (fit().exact() && !blocked) pursuit_.fit().prune();
    const T lowest = options_.nonnegative ? 0 : std::numeric_limits<T>::lowest();
    const double scale = pursuit_.code_scale();
    const auto value = [&](int64_t slot) {
      return scale * (blocked ? feasible_[slot] : std::max(fit().coefficients()[slot], lowest));
    };
    append_code(fit().atoms(), value, block);
  }

 private:
  /// An atom nearer than this to the span would use up the precision that later ones need.
  static constexpr T kMinPivot = 256 * kEpsilon<T>;

  /// How much each of a vector of atoms would lower the energy.
  struct Gains {
    Significance<T> significance;
    const T* correlations;
    const T* distances;

    HWY_INLINE Vector<T> operator()(Vector<T> correlation, Vector<T> distance, int64_t atom) const {
      const Vector<T> excess = significance(correlation, atom);
      return hn::Div(hn::Mul(excess, hn::Abs(excess)), hn::Abs(distance));
    }
    HWY_INLINE Vector<T> operator()(int64_t atom) const {
      return (*this)(hn::Load(Tag<T>{}, correlations + atom), hn::Load(Tag<T>{}, distances + atom), atom);
    }
  };

  [[nodiscard]] HWY_INLINE Gains gains() const {
    return {pursuit_.significance(), pursuit_.signal().correlations, distances_.data()};
  }

  [[nodiscard]] bool done() const { return fit().is_full() || fit().energy() <= target_energy_ || fit().exact(); }

  bool add(Best<T> best) {
    for (; best.score > least_gain_ && !fit().exact(); best = pursuit_.choose(gains())) {
      const Candidate<T> candidate = pursuit_.propose(best.index);
      const T norm = pursuit_.signal().norms[best.index];
      const bool distinct = candidate.is_independent() && candidate.pivot > kMinPivot * norm * norm;
      if (distinct && (candidate.correlation > 0 || !options_.nonnegative)) {
        pursuit_.add(candidate);
        return review();
      }
      pursuit_.pass_over(best.index);
    }
    return false;
  }

  /// Says whether another step is due.
  HWY_INLINE bool review() {
    if (options_.nonnegative) {
      const T* coefficients = fit().coefficients();
      blocking_ = feasible_.aim(fit().size(), [=](int64_t i) HWY_ATTR { return hn::Load(Tag<T>{}, coefficients + i); });
      feasible_.approach(fit().size(), blocking_.score);
    }
    return (blocking_.score > 0 || !done()) && !pursuit_.out_of_steps();
  }

  OmpOptions options_;
  Pursuit<T> pursuit_;
  PaddedRow<T> distances_;  ///< Of each atom from the span, squared.
  FeasiblePoint<T> feasible_;
  Best<T> blocking_;  ///< The slot that must go before the fit can be non-negative.
  T target_energy_ = 0;
  T least_gain_ = 0;
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
