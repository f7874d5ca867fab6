/// A code that keeps to given signs on its way to a target, as in Lawson and Hanson's non-negative least squares.
#if defined(DS2P_KERNELS_CPU_FEASIBLE_POINT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_FEASIBLE_POINT_INL_H
#undef DS2P_KERNELS_CPU_FEASIBLE_POINT_INL_H
#else
#define DS2P_KERNELS_CPU_FEASIBLE_POINT_INL_H
#endif

#include <cstdint>
#include <utility>

#include <ds2p/kernels/cpu/simd/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// Entries are by slot, and multiplied by their signs. If each target minimises the objective for those signs, no move
/// raises it, in whatever order rounding lets atoms come and go.
template <typename T>
class FeasiblePoint {
 public:
  explicit FeasiblePoint(int64_t max_size) : max_size_(max_size), entries_(max_size), target_(max_size) {}

  [[nodiscard]] T operator[](int64_t slot) const { return entries_[slot]; }

  void clear() { set_zero(entries_.data(), max_size_); }

  /// `target(i)` gives the vector of its entries from slot i on. Returns the slot that would reach zero first, scored
  /// by the share of the way then left.
  template <typename Target>
  HWY_INLINE Best<T> aim(int64_t size, const Target& target) {
    const Tag<T> tag;
    const T* entries = entries_.data();
    T* targets = target_.data();
    return find_best<T>(size, [&](int64_t i) HWY_ATTR {
      const Vector<T> goal = target(i);
      hn::Store(goal, tag, targets + i);
      return hn::IfThenElseZero(hn::Lt(goal, hn::Zero(tag)), hn::Div(goal, hn::Sub(goal, hn::Load(tag, entries + i))));
    });
  }

  /// Moves toward the target until the share `left` of the way is left.
  HWY_INLINE void approach(int64_t size, T left) {
    const Tag<T> tag;
    T* entries = entries_.data();
    const T* targets = target_.data();
    for (int64_t i = 0; i < size; i += kLanes<T>) {
      const Vector<T> kept = hn::Mul(hn::Set(tag, left), hn::Load(tag, entries + i));
      const Vector<T> moved = hn::MulAdd(hn::Set(tag, 1 - left), hn::Load(tag, targets + i), kept);
      hn::Store(hn::Max(moved, hn::Zero(tag)), tag, entries + i);
    }
  }

  /// Follows an active set that dropped `slot`, and now has `size` atoms.
  void remove(int64_t slot, int64_t size) {
    entries_[slot] = entries_[size];
    entries_[size] = 0;
  }

 private:
  int64_t max_size_;
  PaddedRow<T> entries_;
  PaddedRow<T> target_;
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
