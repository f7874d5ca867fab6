/// Vector types and aligned storage for the kernels. Like every -inl.h, this is compiled once per instruction set.
#if defined(DS2P_KERNELS_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_SIMD_INL_H
#undef DS2P_KERNELS_CPU_SIMD_INL_H
#else
#define DS2P_KERNELS_CPU_SIMD_INL_H
#endif

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <hwy/aligned_allocator.h>
#include <hwy/highway.h>

#include <ds2p/kernels/cpu/pages.h>
#include <ds2p/kernels/cpu/views.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using Vector = hn::Vec<Tag<T>>;
template <typename T>
inline constexpr int64_t kLanes = hn::MaxLanes(Tag<T>{});

/// `count` rounded up to whole vectors.
template <typename T>
constexpr int64_t padded(int64_t count) {
  return (count + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
}

/// Calls `body(std::integral_constant<int, value>{})` for a run-time `value` from 1 to `kMax`.
template <int kMax, typename Body>
HWY_INLINE void with_constant(int64_t value, const Body& body) {
  if constexpr (kMax > 1) {
    if (value < kMax) return with_constant<kMax - 1>(value, body);
  }
  return body(std::integral_constant<int, kMax>{});
}

/// A row-major matrix, zero at first, whose rows are aligned and padded with zeros to whole vectors.
template <typename T>
class PaddedMatrix {
 public:
  PaddedMatrix() = default;
  PaddedMatrix(int64_t rows, int64_t columns) : rows_(rows), columns_(columns), stride_(padded<T>(columns)) {
    storage_.reserve(rows * stride_);
    prefer_huge_pages(storage_.data(), storage_.capacity() * sizeof(T));
    storage_.resize(rows * stride_);
  }
  explicit PaddedMatrix(MatrixView<const T> source) : PaddedMatrix(source.rows, source.columns) {
    for (int64_t i = 0; i < rows_; ++i) std::copy_n(source.row(i), columns_, row(i));
  }

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t columns() const { return columns_; }
  [[nodiscard]] int64_t stride() const { return stride_; }
  [[nodiscard]] T* row(int64_t index) { return storage_.data() + index * stride_; }
  [[nodiscard]] const T* row(int64_t index) const { return storage_.data() + index * stride_; }
  [[nodiscard]] MatrixView<T> view() { return {row(0), rows_, columns_, stride_}; }
  [[nodiscard]] MatrixView<const T> view() const { return {row(0), rows_, columns_, stride_}; }

 private:
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t stride_ = 0;
  hwy::AlignedVector<T> storage_;
};

/// One such row.
template <typename T>
class PaddedRow {
 public:
  explicit PaddedRow(int64_t count) : storage_(padded<T>(count)) {}

  [[nodiscard]] T* data() { return storage_.data(); }
  [[nodiscard]] const T* data() const { return storage_.data(); }
  [[nodiscard]] T& operator[](int64_t index) { return storage_[index]; }
  [[nodiscard]] T operator[](int64_t index) const { return storage_[index]; }

 private:
  hwy::AlignedVector<T> storage_;
};

}  // namespace ds2p::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
