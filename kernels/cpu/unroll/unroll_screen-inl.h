/// Skipping the atoms of layer 1 that provably stay at zero.
#if defined(DS2P_KERNELS_CPU_UNROLL_SCREEN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_UNROLL_SCREEN_INL_H
#undef DS2P_KERNELS_CPU_UNROLL_SCREEN_INL_H
#else
#define DS2P_KERNELS_CPU_UNROLL_SCREEN_INL_H
#endif

#include <cmath>
#include <cstdint>
#include <vector>

#include <ds2p/kernels/cpu/unroll/unroll_layer-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// An inactive atom d stays at zero while |⟨e, d⟩| ≤ level, for the excess e. Let e₀ and level₀ be those of the last
/// full correlation, and ρ = level/level₀. An atom that had |⟨e₀, d⟩| ≤ κ·level₀ now has
/// |⟨e, d⟩| ≤ κ·level + |⟨e − ρe₀, d⟩|, so it can be skipped while the last term is below (1 − κ)·level.
template <typename T>
class Screen {
 public:
  explicit Screen(const Layer<T>& layer) : reference_(1, layer.features()), candidates_(layer.atoms()) {}

  /// The atoms that are active or may become so.
  [[nodiscard]] Support candidates() const { return candidates_.view(); }
  /// The first position of each vector that holds a candidate.
  [[nodiscard]] Support live_vectors() const { return {live_.data(), live_count_}; }

  void forget() {
    reference_level_ = 0;
    live_count_ = 0;
  }

  [[nodiscard]] bool holds(const Layer<T>& layer, const T* excess, T level) const {
    if (!(reference_level_ > 0) || !layer.prefers_chosen(candidates_.size())) return false;
    const Tag<T> tag;
    const Vector<T> ratio = hn::Set(tag, level / reference_level_);
    Vector<T> squares = hn::Zero(tag);
    Vector<T> largest = hn::Zero(tag);
    for (int64_t i = 0; i < layer.features(); i += kLanes<T>) {
      const Vector<T> drift = hn::NegMulAdd(ratio, hn::Load(tag, reference_.row(0) + i), hn::Load(tag, excess + i));
      squares = hn::Add(squares, hn::Mul(drift, drift));
      largest = hn::Max(largest, hn::Abs(drift));
    }
    const T bound = layer.correlation_bound(std::sqrt(hn::ReduceSum(tag, squares)), hn::ReduceMax(tag, largest));
    return bound <= (1 - kKeptShare) * level;
  }

  /// Picks candidates from a full row of `correlations`, and zeroes those of the other atoms.
  void renew(const Layer<T>& layer, const T* excess, T level, const T* point, const T* code, T* correlations) {
    const Tag<T> tag;
    const int64_t atoms = layer.atoms();
    std::copy_n(excess, layer.features(), reference_.row(0));
    reference_level_ = level;
    live_.resize(ceil_div(atoms, kLanes<T>));
    int32_t* live = live_.data();
    candidates_.fill<T>([&](const auto& add) HWY_ATTR {
      for (int64_t i = 0; i < atoms; i += kLanes<T>) {
        const Vector<T> values = hn::Load(tag, correlations + i);
        const auto far = hn::Le(hn::Abs(values), hn::Set(tag, kKeptShare * level));
        const auto active = is_nonzero(hn::Or(hn::Load(tag, point + i), hn::Load(tag, code + i)));
        const auto kept = hn::Or(hn::Not(far), active);
        hn::Store(hn::IfThenElseZero(kept, values), tag, correlations + i);
        add(i, kept);
        *live = static_cast<int32_t>(i);
        live += static_cast<int>(!hn::AllFalse(tag, kept));
      }
    });
    live_count_ = live - live_.data();
  }

 private:
  // κ. A lower one keeps more candidates, a higher one renews more often.
  static constexpr T kKeptShare = 0.6;

  PaddedMatrix<T> reference_;
  T reference_level_ = 0;
  IndexList candidates_;
  std::vector<int32_t> live_;
  size_t live_count_ = 0;
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
