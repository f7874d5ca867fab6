/// Inputs are brought near 1 by powers of two. That is exact, and keeps their squares clear of overflow and underflow.
#if defined(DS2P_KERNELS_CPU_SCALING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_SCALING_INL_H
#undef DS2P_KERNELS_CPU_SCALING_INL_H
#else
#define DS2P_KERNELS_CPU_SCALING_INL_H
#endif

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

#include <ds2p/core/error.h>
#include <ds2p/kernels/cpu/simd/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// Throws an InputError for the first entry that is neither finite nor missing.
template <typename T>
HWY_NOINLINE void require_finite(std::string_view name, MatrixView<const T> matrix,
                                 MatrixView<const bool> missing = {}) {
  for (int64_t row = 0; row < matrix.rows; ++row) {
    for (int64_t column = 0; column < matrix.columns; ++column) {
      const T value = matrix.row(row)[column];
      if (std::isfinite(value) || (missing.data != nullptr && missing.row(row)[column])) continue;
      refuse("{} must be finite, but row {}, column {} is {}", name, row, column, value);
    }
  }
}

/// Copies any `source` to an aligned and padded `target`. Returns the largest magnitude, or infinity if one is NaN.
template <typename T>
HWY_INLINE T copy_row(const T* source, T* target, int64_t count) {
  const Tag<T> tag;
  Vector<T> largest = hn::Zero(tag);
  auto faulty = hn::MaskFalse(tag);
  const auto take = [&](Vector<T> entries, int64_t i) HWY_ATTR {
    largest = hn::Max(largest, hn::Abs(entries));
    faulty = hn::Or(faulty, hn::IsNaN(entries));
    hn::Store(entries, tag, target + i);
  };
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) take(hn::LoadU(tag, source + i), i);
  if (i < count) take(hn::LoadN(tag, source + i, count - i), i);
  return hn::AllFalse(tag, faulty) ? hn::ReduceMax(tag, largest) : std::numeric_limits<T>::infinity();
}

/// The power of two that brings a finite `magnitude` into [1, 2), or as near as a normal number can.
template <typename T>
HWY_INLINE T unit_scale(T magnitude) {
  constexpr T kSmallest = std::numeric_limits<T>::min();
  const auto bits = hwy::BitCastScalar<hwy::MakeUnsigned<T>>(std::clamp(magnitude, kSmallest, 1 / kSmallest));
  return 1 / hwy::BitCastScalar<T>(bits & hwy::ExponentMask<T>());
}

template <typename T>
HWY_INLINE void scale_row(T factor, T* row, int64_t count) {
  const Tag<T> tag;
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    hn::Store(hn::Mul(hn::Set(tag, factor), hn::Load(tag, row + i)), tag, row + i);
  }
}

/// A non-negative option in the working precision, where it may be too large to hold.
template <typename T>
HWY_INLINE T saturate(double value) {
  return static_cast<T>(std::min<double>(value, std::numeric_limits<T>::max()));
}

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
