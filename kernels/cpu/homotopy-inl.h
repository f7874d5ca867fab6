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

#include <ds2p/kernels/cpu/pursuit-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::cpu::HWY_NAMESPACE {

template <typename T>
class Homotopy {
 public:
  Homotopy(const Dictionary<T>& dictionary, MatrixView<const T> gram, const LassoOptions& options)
      : options_(options),
        ridge_(saturate<T>(options.ridge * dictionary.scale() * dictionary.scale())),
        max_size_(std::min(ridge_ > 0 ? dictionary.size() : std::min(dictionary.size(), dictionary.features()),
                           options.max_atoms.value_or(dictionary.size()))),
        pursuit_(dictionary, {dictionary.atoms(), gram, ridge_}, max_size_, options.nonnegative),
        signs_(max_size_ + 1),
        slopes_(max_size_ + 1),
        drifts_(dictionary.size()),
        heading_(dictionary.features()) {}

  [[nodiscard]] const ActiveSet<T>& fit() const { return pursuit_.fit(); }

  /// Takes the first step. Like `advance`, it says whether it needs that step's image to go on.
  bool start(const Signal<T>& signal) {
    set_zero(signs_.data(), max_size_);
    set_zero(slopes_.data(), max_size_);
    pursuit_.start(signal);
    const T tolerance = saturate<T>(options_.tolerance * signal.scale);
    target_energy_ = tolerance * tolerance;
    end_ = target_lambda_ = saturate<T>(options_.lambda * signal.scale * pursuit_.dictionary().scale());
    lambda_ = std::numeric_limits<T>::max();
    leaving_ = {};
    if (fit().energy() <= target_energy_) return false;
    const Tag<T> tag;
    const Significance<T> significance = pursuit_.significance();
    T* drifts = drifts_.data();
    return step(find_best<T>(pursuit_.dictionary().size(), [=](int64_t i) HWY_ATTR {
      hn::Store(hn::Zero(tag), tag, drifts + i);
      return significance(hn::Load(tag, signal.correlations + i), i);
    }));
  }

  bool advance(T* image) {
    pursuit_.correct(image);
    const Tag<T> tag;
    T* correlations = pursuit_.signal().correlations;
    T* drifts = drifts_.data();
    const Vector<T> fit_step = hn::Set(tag, fit().step());
    const Vector<T> turn = hn::Set(tag, turn_);
    const Best<T> entering = scan([=](int64_t i) HWY_ATTR {
      const Vector<T> along = hn::Load(tag, image + i);
      hn::Store(hn::NegMulAdd(fit_step, along, hn::Load(tag, correlations + i)), tag, correlations + i);
      hn::Store(hn::MulAdd(turn, along, hn::Load(tag, drifts + i)), tag, drifts + i);
    });
    if (!pursuit_.reanchor()) return step(entering);
    return review() && step(rescan());
  }

  void finish(CodeBlock<T>& block) {
    const bool is_fit = fit().exact() && lambda_ * lambda_ * heading_energy() <= fit().rounding_energy();
    if (is_fit) {
      lambda_ = 0;
      pursuit_.fit().prune();
    }
    const T* coefficients = fit().coefficients();
    const double scale = pursuit_.code_scale();
    const auto value = [&](int64_t slot) {
      const T entry = coefficients[slot] - lambda_ * slopes_[slot];
      const T sign = drifts_[fit().atoms()[slot]];
      return entry * sign > 0 ? entry * scale : 0;
    };
    append_code(fit().atoms(), value, block);
  }

 private:
  /// The λ at which a quantity that is `excess` past its bound at λ = 0, and retreats at `rate`, meets the bound.
  static HWY_INLINE Vector<T> crossing(Vector<T> excess, Vector<T> rate) {
    return hn::Div(excess, hn::Max(rate, hn::Set(Tag<T>{}, std::numeric_limits<T>::min())));
  }

  /// The next atom to enter. `update(i)` first brings the vector of atoms from i on up to date.
  template <typename Update>
  HWY_INLINE Best<T> scan(const Update& update) {
    const Tag<T> tag;
    const Significance<T> significance = pursuit_.significance();
    const T* correlations = pursuit_.signal().correlations;
    const T* drifts = drifts_.data();
    return find_best<T>(pursuit_.dictionary().size(), [&](int64_t i) HWY_ATTR {
      update(i);
      const Vector<T> correlation = hn::Load(tag, correlations + i);
      const Vector<T> drift = hn::Xor(hn::Load(tag, drifts + i), hn::And(correlation, hn::SignBit(tag)));
      return crossing(significance(correlation, i), hn::Sub(hn::Set(tag, 1), drift));
    });
  }

  HWY_NOINLINE Best<T> rescan() {
    return scan([](int64_t /*atom*/) {});
  }

  /// Follows the path to its next kink or its end.
  bool step(Best<T> entering) {
    for (; !fit().exact() && entering.score > std::max(leaving_.score, end_); entering = rescan()) {
      const T correlation = pursuit_.signal().correlations[entering.index];
      const T sign = std::copysign(T{1}, correlation);
      const T rate = 1 - sign * drifts_[entering.index];
      const T kink = std::abs(correlation) < lambda_ * rate ? std::abs(correlation) / rate : lambda_;
      if (fit().size() == options_.max_atoms) return stop_at(kink);
      if (!pursuit_.add(entering.index)) continue;
      lambda_ = kink;
      enter(entering.index, sign);
      return review();
    }
    if (leaving_.score <= end_) return stop_at(end_);
    lambda_ = std::min(lambda_, leaving_.score);
    leave(leaving_.index);
    return review();
  }

  bool stop_at(T lambda) {
    lambda_ = std::min(lambda_, lambda);
    return false;
  }

  void enter(int32_t atom, T sign) {
    signs_[fit().size() - 1] = sign;
    turn_ = (sign - std::exchange(drifts_[atom], sign)) / fit().factor().distance();
    add_scaled(turn_, fit().factor().direction(), slopes_.data(), fit().size());
  }

  void leave(int64_t slot) {
    pursuit_.remove(slot);
    const int64_t last = fit().size();
    std::swap(signs_[slot], signs_[last]);
    std::swap(slopes_[slot], slopes_[last]);
    turn_ = -slopes_[last] * fit().factor().distance();
    add_scaled(turn_, fit().factor().direction(), slopes_.data(), last + 1);
    signs_[last] = slopes_[last] = 0;
  }

  /// Finds where this stretch of the path ends if no atom enters, and says whether anything can happen before that.
  bool review() {
    if (pursuit_.out_of_steps()) return false;
    const Tag<T> tag;
    const T* coefficients = fit().coefficients();
    leaving_ = find_best<T>(fit().size(), [&](int64_t i) HWY_ATTR {
      const Vector<T> opposite = hn::Neg(hn::Load(tag, signs_.data() + i));
      return crossing(hn::Mul(opposite, hn::Load(tag, coefficients + i)),
                      hn::Mul(opposite, hn::Load(tag, slopes_.data() + i)));
    });
    end_ = target_energy_ > 0 ? std::max(target_lambda_, lambda_at_tolerance()) : target_lambda_;
    return !fit().exact() || leaving_.score > end_ || stop_at(end_);
  }

  /// ‖w·D‖² + ridge·‖w‖², which equals ⟨s, w⟩.
  [[nodiscard]] T heading_energy() const { return dot(signs_.data(), slopes_.data(), fit().size()); }

  /// The λ at which the residual r + λ·w·D falls to the tolerance, or 0 if this stretch never gets there.
  T lambda_at_tolerance() {
    // Without a ridge, the fit's residual r is orthogonal to w·D.
    if (ridge_ == 0) return std::sqrt(std::max<T>(target_energy_ - fit().energy(), 0) / heading_energy());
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

}  // namespace ds2p::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
