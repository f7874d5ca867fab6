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
#include <vector>

#include <hwy/aligned_allocator.h>
#include <hwy/highway.h>

#include <ds2p/core/runtime/parallel.h>
#include <ds2p/kernels/cpu/simd/pages.h>
#include <ds2p/kernels/cpu/views.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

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

/// Leaves new elements unwritten, so that several threads can share the first touch of their pages.
template <typename T>
struct UnfilledAllocator : hwy::AlignedAllocator<T> {
  UnfilledAllocator() = default;
  template <typename Other>
  explicit UnfilledAllocator(const UnfilledAllocator<Other>& /*other*/) {}
  void construct(T* /*place*/) const {}
};

/// Values that are worth a thread of their own when a matrix is filled.
inline constexpr int64_t kFillValues = int64_t{1} << 17;

/// A row-major matrix, zero at first, whose rows are aligned and padded with zeros to whole vectors.
template <typename T>
class PaddedMatrix {
 public:
  PaddedMatrix() = default;
  PaddedMatrix(int64_t rows, int64_t columns) : PaddedMatrix(rows, columns, {}) {}
  explicit PaddedMatrix(MatrixView<const T> source) : PaddedMatrix(source.rows, source.columns, source) {}

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t columns() const { return columns_; }
  [[nodiscard]] int64_t stride() const { return stride_; }
  [[nodiscard]] T* row(int64_t index) { return storage_.data() + index * stride_; }
  [[nodiscard]] const T* row(int64_t index) const { return storage_.data() + index * stride_; }
  [[nodiscard]] MatrixView<T> view() { return {row(0), rows_, columns_, stride_}; }
  [[nodiscard]] MatrixView<const T> view() const { return {row(0), rows_, columns_, stride_}; }

 private:
  PaddedMatrix(int64_t rows, int64_t columns, MatrixView<const T> source)
      : rows_(rows), columns_(columns), stride_(padded<T>(columns)), storage_(rows * stride_) {
    prefer_huge_pages(storage_.data(), storage_.size() * sizeof(T));
    const auto fill = [&](const Block& block, int /*worker*/) {
      std::fill(row(block.begin), row(block.end), T{0});
      for (int64_t i = block.begin; source.data && i < block.end; ++i) std::copy_n(source.row(i), columns_, row(i));
    };
    if (rows * stride_ <= kFillValues) {
      fill({0, 0, rows}, 0);
    } else {
      for_each_block(rows, ceil_div(kFillValues, stride_), fill);
    }
  }

  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t stride_ = 0;
  std::vector<T, UnfilledAllocator<T>> storage_;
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

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
