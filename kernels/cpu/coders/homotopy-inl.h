/// The lasso by homotopy. While the support and its signs s hold, the solution is x − λw, where x is the least-squares
/// fit and w = G⁻¹s. An atom then has the correlation c + λa with the residual, c being that with the residual of the
/// fit and a that with w·D. So it enters at λ = |c| / (1 − a·sign c), and an active one leaves at λ = x / w.
#if defined(DS2P_KERNELS_CPU_HOMOTOPY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_HOMOTOPY_INL_H
#undef DS2P_KERNELS_CPU_HOMOTOPY_INL_H
#else
#define DS2P_KERNELS_CPU_HOMOTOPY_INL_H
#endif

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include <ds2p/kernels/cpu/coders/feasible_point-inl.h>
#include <ds2p/kernels/cpu/coders/pursuit-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

template <typename T>
class Homotopy {
 public:
  Homotopy(const Dictionary<T>& dictionary, MatrixView<const T> gram, const LassoOptions& options)
      : options_(options),
        ridge_(saturate<T>(options.ridge * dictionary.scale() * dictionary.scale())),
        max_size_(std::min(ridge_ > 0 ? dictionary.size() : std::min(dictionary.size(), dictionary.features()),
                           options.max_atoms.value_or(dictionary.size()))),
        pursuit_(dictionary, {dictionary.atoms(), gram, ridge_}, max_size_, options.nonnegative),
        point_(max_size_),
        signs_(max_size_ + 1),
        slopes_(max_size_ + 1),
        drifts_(dictionary.size()),
        heading_(dictionary.features()) {}

  [[nodiscard]] const ActiveSet<T>& fit() const { return pursuit_.fit(); }

  /// Takes the first step. Like `advance`, it says whether it needs that step's image to go on.
  bool start(const Signal<T>& signal) {
    set_zero(signs_.data(), max_size_);
    set_zero(slopes_.data(), max_size_);
    point_.clear();
    pursuit_.start(signal);
    const T tolerance = saturate<T>(options_.tolerance * signal.scale);
    target_energy_ = tolerance * tolerance;
    end_ = target_lambda_ = saturate<T>(options_.lambda * signal.scale * pursuit_.dictionary().scale());
    lambda_ = std::numeric_limits<T>::max();
    leaving_ = {};
    if (fit().energy() <= target_energy_) return false;
    const Tag<T> tag;
    const Significance<T> significance = pursuit_.significance();
    const Vector<T> end = hn::Set(tag, end_);
    T* drifts = drifts_.data();
    return step(find_best<T>(pursuit_.dictionary().size(), [=](int64_t i) HWY_ATTR {
      hn::Store(hn::Zero(tag), tag, drifts + i);
      return hn::Sub(significance(hn::Load(tag, signal.correlations + i), i), end);
    }));
  }

  bool advance(T* image) {
    pursuit_.correct(image);
    const Tag<T> tag;
    const Entries entries = this->entries();
    T* correlations = pursuit_.signal().correlations;
    T* drifts = drifts_.data();
    const Vector<T> fit_step = hn::Set(tag, fit().step());
    const Vector<T> turn = hn::Set(tag, turn_);
    const Best<T> entering = find_best<T>(pursuit_.dictionary().size(), [=](int64_t i) HWY_ATTR {
      const Vector<T> along = hn::Load(tag, image + i);
      const Vector<T> correlation = hn::NegMulAdd(fit_step, along, hn::Load(tag, correlations + i));
      const Vector<T> drift = hn::MulAdd(turn, along, hn::Load(tag, drifts + i));
      hn::Store(correlation, tag, correlations + i);
      hn::Store(drift, tag, drifts + i);
      return entries(correlation, drift, i);
    });
    if (!pursuit_.reanchor()) return step(entering);
    return review() && step(pursuit_.choose(this->entries()));
  }

  void finish(CodeBlock<T>& block) {
    const bool is_fit = fit().exact() && leaving_.score == 0 &&
                        lambda_ * lambda_ * weighted_energy(slopes_.data(), fit().factor().energies(), fit().size()) <=
                            fit().rounding_energy();
    if (is_fit) pursuit_.fit().prune();
    const double scale = pursuit_.code_scale();
    const auto value = [&](int64_t slot) {
      const T sign = drifts_[fit().atoms()[slot]];
      return scale * sign * (is_fit ? std::max<T>(sign * fit().coefficients()[slot], 0) : point_[slot]);
    };
    append_code(fit().atoms(), value, block);
  }

 private:
  /// How far above the end of this stretch each of a vector of atoms would enter. Going by the correlations at the
  /// end makes up for any atom that rounding held back.
  struct Entries {
    Significance<T> significance;
    Vector<T> end;
    const T* correlations;
    const T* drifts;

    HWY_INLINE Vector<T> operator()(Vector<T> correlation, Vector<T> drift, int64_t atom) const {
      const Tag<T> tag;
      const Vector<T> at_end = hn::MulAdd(end, drift, correlation);
      const Vector<T> rate = hn::Sub(hn::Set(tag, 1), hn::Xor(drift, hn::And(at_end, hn::SignBit(tag))));
      return hn::Div(hn::Sub(significance(at_end, atom), end),
                     hn::Max(rate, hn::Set(tag, std::numeric_limits<T>::min())));
    }
    HWY_INLINE Vector<T> operator()(int64_t atom) const {
      return (*this)(hn::Load(Tag<T>{}, correlations + atom), hn::Load(Tag<T>{}, drifts + atom), atom);
    }
  };

  [[nodiscard]] HWY_INLINE Entries entries() const {
    return {pursuit_.significance(), hn::Set(Tag<T>{}, end_), pursuit_.signal().correlations, drifts_.data()};
  }

  /// Follows the path to its next kink or its end.
  bool step(Best<T> entering) {
    const T length = lambda_ - end_;
    if (is_overdue()) entering = {};
    for (; !fit().exact() && entering.score > leaving_.score * length; entering = pursuit_.choose(entries())) {
      const Candidate<T> candidate = pursuit_.propose(entering.index);
      const T drift = dot(signs_.data(), fit().projection(), fit().size());
      const T at_end = candidate.correlation + end_ * drift;
      if (!candidate.is_independent() || (options_.nonnegative ? at_end : std::abs(at_end)) <= end_) {
        pursuit_.pass_over(entering.index);
        continue;
      }
      point_.approach(fit().size(), std::min<T>(entering.score / length, 1));
      lambda_ = std::min(lambda_, end_ + entering.score);
      if (fit().is_full()) return false;
      enter(candidate, std::copysign(T{1}, at_end), drift);
      return review();
    }
    if (leaving_.score == 0) return stop();
    point_.approach(fit().size(), leaving_.score);
    lambda_ = end_ + leaving_.score * length;
    leave(leaving_.index);
    return review();
  }

  /// Whether the path has the leaving atom past zero already. That follows when a near copy of it enters late, and
  /// until it is gone the correlations say nothing of the current point.
  [[nodiscard]] bool is_overdue() const {
    const int64_t slot = leaving_.index;
    if (leaving_.score == 0) return false;
    // Among exact ties an entry may stay at zero, give or take rounding. The signal's scale is near 1.
    const T entry = signs_[slot] * (fit().coefficients()[slot] - lambda_ * slopes_[slot]);
    return entry < 0 && entry * entry * fit().factor().energies()[slot] > kEpsilon<T>;
  }

  bool stop() {
    point_.approach(fit().size(), 0);
    lambda_ = end_;
    return false;
  }

  HWY_INLINE void enter(const Candidate<T>& candidate, T sign, T drift) {
    pursuit_.add(candidate);
    signs_[fit().size() - 1] = drifts_[fit().atoms().back()] = sign;
    turn_ = (sign - drift) / fit().factor().distance();
    add_scaled(turn_, fit().factor().direction(), slopes_.data(), fit().size());
  }

  void leave(int64_t slot) {
    pursuit_.remove(slot);
    const int64_t last = fit().size();
    point_.remove(slot, last);
    std::swap(signs_[slot], signs_[last]);
    std::swap(slopes_[slot], slopes_[last]);
    turn_ = -slopes_[last] * fit().factor().distance();
    add_scaled(turn_, fit().factor().direction(), slopes_.data(), last + 1);
    signs_[last] = slopes_[last] = 0;
  }

  /// Finds where this stretch of the path ends if no atom enters, and says whether anything can happen before that.
  bool review() {
    const Tag<T> tag;
    if (target_energy_ > 0) end_ = std::max(target_lambda_, lambda_at_tolerance());
    lambda_ = std::max(lambda_, end_);
    leaving_ = point_.aim(fit().size(), [&](int64_t i) HWY_ATTR {
      const Vector<T> at_end =
          hn::NegMulAdd(hn::Set(tag, end_), hn::Load(tag, slopes_.data() + i), hn::Load(tag, fit().coefficients() + i));
      return hn::Mul(hn::Load(tag, signs_.data() + i), at_end);
    });
    if (fit().exact() && leaving_.score == 0) return stop();
    return !pursuit_.out_of_steps();
  }

  /// The λ at which the residual r + λ·w·D falls to the tolerance, or 0 if this stretch never gets there.
  T lambda_at_tolerance() {
    // Without a ridge, the fit's residual r is orthogonal to w·D, and ‖w·D‖² = ⟨s, w⟩.
    if (ridge_ == 0)
      return std::sqrt(std::max<T>(target_energy_ - fit().energy(), 0) /
                       dot(signs_.data(), slopes_.data(), fit().size()));
    const int64_t features = fit().features();
    const T* residual = pursuit_.fit().residual();
    fit().combine(slopes_.data(), fit().atoms(), heading_.data());
    const T quadratic = dot(heading_.data(), heading_.data(), features);
    const T lowest = -dot(residual, heading_.data(), features) / quadratic;
    const T slack = lowest * lowest + (target_energy_ - dot(residual, residual, features)) / quadratic;
    return slack >= 0 && lowest - std::sqrt(slack) <= lambda_ ? lowest + std::sqrt(slack) : 0;
  }

  LassoOptions options_;
  T ridge_;
  int64_t max_size_;
  Pursuit<T> pursuit_;
  FeasiblePoint<T> point_;
  PaddedRow<T> signs_;    ///< s, by slot
  PaddedRow<T> slopes_;   ///< w, by slot
  PaddedRow<T> drifts_;   ///< a, by atom. That of an active atom is exactly its sign.
  PaddedRow<T> heading_;  ///< w·D
  Best<T> leaving_;
  T turn_ = 0;  ///< How far the last step moved w along the factor's direction.
  T lambda_ = 0;
  T end_ = 0;
  T target_lambda_ = 0;
  T target_energy_ = 0;
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
