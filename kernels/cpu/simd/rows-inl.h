/// Loops over one row. Unless stated, rows are aligned and padded with zeros.
#if defined(DS2P_KERNELS_CPU_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_ROWS_INL_H
#undef DS2P_KERNELS_CPU_ROWS_INL_H
#else
#define DS2P_KERNELS_CPU_ROWS_INL_H
#endif

#include <array>
#include <cstdint>
#include <limits>

#include <ds2p/kernels/cpu/simd/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

template <typename T>
inline constexpr T kEpsilon = std::numeric_limits<T>::epsilon();

template <typename T>
HWY_INLINE void set_zero(T* row, int64_t count) {
  const Tag<T> tag;
  for (int64_t i = 0; i < count; i += kLanes<T>) hn::Store(hn::Zero(tag), tag, row + i);
}

/// target += weight · source
template <typename T>
HWY_INLINE void add_scaled(T weight, const T* source, T* target, int64_t count) {
  const Tag<T> tag;
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    hn::Store(hn::MulAdd(hn::Set(tag, weight), hn::Load(tag, source + i), hn::Load(tag, target + i)), tag, target + i);
  }
}

/// target = a ∘ b
template <typename T>
HWY_INLINE void multiply_entries(const T* a, const T* b, T* target, int64_t count) {
  const Tag<T> tag;
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    hn::Store(hn::Mul(hn::Load(tag, a + i), hn::Load(tag, b + i)), tag, target + i);
  }
}

/// Σ weights[i] · row[i]²
template <typename T>
HWY_INLINE T weighted_energy(const T* row, const T* weights, int64_t count) {
  const Tag<T> tag;
  Vector<T> sum = hn::Zero(tag);
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    const Vector<T> entries = hn::Load(tag, row + i);
    sum = hn::MulAdd(hn::Mul(entries, hn::Load(tag, weights + i)), entries, sum);
  }
  return hn::ReduceSum(tag, sum);
}

/// The position of the highest score. A score of zero means that there is none.
template <typename T>
struct Best {
  T score = 0;
  int32_t index = 0;
};

/// The first of the highest positive scores, where `scores(i)` gives the vector of them from position i on.
/// NaN never wins.
template <typename T, typename Scores>
HWY_INLINE Best<T> find_best(int64_t count, const Scores& scores) {
  const Tag<T> tag;
  const hn::RebindToSigned<Tag<T>> index_tag;
  // Scores end in a division. Comparing them a few vectors late keeps the CPU's queue clear of waiting instructions.
  constexpr int kDelay = 2;
  Vector<T> highest = hn::Zero(tag);
  auto winners = hn::Zero(index_tag);
  auto positions = hn::Iota(index_tag, -kDelay * kLanes<T>);
  const auto compare = [&](Vector<T> score) HWY_ATTR {
    winners = hn::IfThenElse(hn::RebindMask(index_tag, hn::Gt(score, highest)), positions, winners);
    highest = hn::Max(score, highest);  // In this order, x86 ignores NaN as AArch64 does.
    positions = hn::Add(positions, hn::Set(index_tag, kLanes<T>));
  };
  std::array<Vector<T>, kDelay> waiting;
  waiting.fill(hn::Zero(tag));
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    compare(waiting[0]);
    for (int k = 1; k < kDelay; ++k) waiting[k - 1] = waiting[k];
    waiting.back() = scores(i);
  }
  for (const Vector<T> score : waiting) compare(score);
  const Vector<T> top = hn::MaxOfLanes(tag, highest);
  winners = hn::IfThenElse(hn::RebindMask(index_tag, hn::Eq(highest, top)), winners, positions);
  return {hn::GetLane(top), static_cast<int32_t>(hn::ReduceMin(index_tag, winners))};
}

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
