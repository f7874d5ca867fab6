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
#include <optional>

#include <ds2p/kernels/cpu/pursuit-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::cpu::HWY_NAMESPACE {

template <typename T>
class Omp {
 public:
  Omp(const Dictionary<T>& dictionary, MatrixView<const T> gram, const OmpOptions& options)
      : options_(options),
        max_size_(std::min(options.sparsity, dictionary.features())),
        pursuit_(dictionary, {dictionary.atoms(), gram}, max_size_, options.nonnegative),
        distances_(dictionary.size()),
        feasible_(max_size_ + 1) {}

  [[nodiscard]] const ActiveSet<T>& fit() const { return pursuit_.fit(); }

  /// Takes the first step. Like `advance`, it says whether it needs that step's image to go on.
  bool start(const Signal<T>& signal) {
    pursuit_.start(signal);
    const T tolerance = saturate<T>(options_.tolerance * signal.scale);
    target_energy_ = tolerance * tolerance;
    blocking_.reset();
    if (done()) return false;
    const Tag<T> tag;
    T* distances = distances_.data();
    return add(scan([=](int64_t i) HWY_ATTR {
      // The excess outweighs later cancellation, which would otherwise flatter atoms close to the span.
      const Vector<T> norms = hn::Load(tag, signal.norms + i);
      hn::Store(hn::Mul(hn::Mul(norms, hn::Set(tag, 1 + 16 * kEpsilon<T>)), norms), tag, distances + i);
      return hn::Load(tag, signal.correlations + i);
    }));
  }

  bool advance(T* image) {
    pursuit_.correct(image);
    const Tag<T> tag;
    T* correlations = pursuit_.signal().correlations;
    T* distances = distances_.data();
    const Vector<T> step = hn::Set(tag, fit().step());
    const bool grew = std::ssize(fit().direction_atoms()) == fit().size();
    const Vector<T> flip = grew ? hn::Zero(tag) : hn::SignBit(tag);
    if (!grew) distances[fit().direction_atoms().back()] = 0;
    Best<T> best = scan([=](int64_t i) HWY_ATTR {
      const Vector<T> along = hn::Load(tag, image + i);
      const Vector<T> updated = hn::NegMulAdd(step, along, hn::Load(tag, correlations + i));
      hn::Store(updated, tag, correlations + i);
      hn::Store(hn::NegMulAdd(hn::Xor(along, flip), along, hn::Load(tag, distances + i)), tag, distances + i);
      return updated;
    });
    if (blocking_) {
      std::swap(feasible_[*blocking_], feasible_[fit().size() - 1]);
      pursuit_.remove(*blocking_);
      return review();
    }
    if (pursuit_.reanchor()) best = rescan();
    return add(best);
  }

  void finish(CodeBlock<T>& block) {
    if (fit().exact()) pursuit_.fit().prune();
    const T* coefficients = fit().coefficients();
    const T lowest = options_.nonnegative ? 0 : std::numeric_limits<T>::lowest();
    const double scale = pursuit_.code_scale();
    append_code(fit().atoms(), [&](int64_t slot) { return std::max(coefficients[slot], lowest) * scale; }, block);
  }

 private:
  [[nodiscard]] bool done() const {
    return fit().size() == max_size_ || fit().energy() <= target_energy_ || fit().exact() || pursuit_.out_of_steps();
  }

  /// The best atom. `update(i)` brings the vector of atoms from i on up to date, and returns their correlations.
  template <typename Update>
  HWY_INLINE Best<T> scan(const Update& update) {
    const Significance<T> significance = pursuit_.significance();
    const T* distances = distances_.data();
    return find_best<T>(pursuit_.dictionary().size(), [&](int64_t i) HWY_ATTR {
      const Vector<T> excess = hn::Max(significance(update(i), i), hn::Zero(Tag<T>{}));
      return hn::Mul(hn::Div(excess, hn::Load(Tag<T>{}, distances + i)), excess);
    });
  }

  HWY_NOINLINE Best<T> rescan() {
    const T* correlations = pursuit_.signal().correlations;
    return scan([=](int64_t i) HWY_ATTR { return hn::Load(Tag<T>{}, correlations + i); });
  }

  bool add(Best<T> best) {
    for (; best.score > 0 && !fit().exact(); best = rescan()) {
      if (!pursuit_.add(best.index)) continue;
      feasible_[fit().size() - 1] = 0;
      return review();
    }
    return false;
  }

  /// Says whether another step is due.
  bool review() {
    if (options_.nonnegative) approach_fit();
    return blocking_ || !done();
  }

  /// As in Lawson and Hanson's NNLS, moves a non-negative code toward the fit until an entry reaches zero.
  void approach_fit() {
    const T* coefficients = fit().coefficients();
    T fraction = 1;
    blocking_.reset();
    for (int64_t slot = 0; slot < fit().size(); ++slot) {
      if (coefficients[slot] >= 0) continue;
      const T reach = feasible_[slot] / (feasible_[slot] - coefficients[slot]);
      if (reach > fraction) continue;
      fraction = reach;
      blocking_ = slot;
    }
    for (int64_t slot = 0; slot < fit().size(); ++slot) {
      feasible_[slot] = std::max<T>(feasible_[slot] + fraction * (coefficients[slot] - feasible_[slot]), 0);
    }
  }

  OmpOptions options_;
  int64_t max_size_;
  Pursuit<T> pursuit_;
  PaddedRow<T> distances_;  ///< Of each atom from the span, squared.
  PaddedRow<T> feasible_;
  std::optional<int64_t> blocking_;  ///< The slot that must go before the fit can be non-negative.
  T target_energy_ = 0;
};

}  // namespace ds2p::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
