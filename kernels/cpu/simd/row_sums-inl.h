/// Sums of outer products whose left factors are sparse.
#if defined(DS2P_KERNELS_CPU_ROW_SUMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_ROW_SUMS_INL_H
#undef DS2P_KERNELS_CPU_ROW_SUMS_INL_H
#else
#define DS2P_KERNELS_CPU_ROW_SUMS_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include <ds2p/kernels/cpu/simd/products-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// A matrix that starts as zero and stores only the rows that were added to.
template <typename T>
class RowSums {
 public:
  RowSums(int64_t rows, int64_t columns)
      : stride_(padded<T>(columns)), slots_(rows, nullptr), storage_(hwy::AllocateAligned<T>(rows * stride_)) {}

  /// Adds left[picked]ᵀ·right[picked], where those rows of `left` are zero outside `support`.
  void add_product(const PaddedMatrix<T>& left, Support support, const PaddedMatrix<T>& right, Support picked) {
    std::array<const T*, kTileRows> inputs{};
    std::array<T*, kTileRows> outputs{};
    for (size_t first = 0; first < support.size(); first += kTileRows) {
      const size_t count = std::min<size_t>(kTileRows, support.size() - first);
      for (size_t i = 0; i < count; ++i) {
        inputs[i] = left.row(0) + support[first + i];
        outputs[i] = row(support[first + i]);
      }
      multiply<T>({inputs.data(), count}, ColumnTerms{picked, left.stride()}, right.view(), outputs.data(),
                  Output::kAdd);
    }
  }

  void add_to(MatrixView<T> total) const {
    for (int64_t i = 0; i < total.rows; ++i) {
      if (slots_[i] != nullptr)
        std::transform(slots_[i], slots_[i] + total.columns, total.row(i), total.row(i), std::plus{});
    }
  }

 private:
  // Weights that run down a column of a matrix.
  struct ColumnTerms {
    Support picked;
    int64_t stride;
    [[nodiscard]] int64_t size() const { return std::ssize(picked); }
    [[nodiscard]] int64_t weight(int64_t term) const { return picked[term] * stride; }
    [[nodiscard]] int64_t row(int64_t term) const { return picked[term]; }
  };

  T* row(int64_t index) {
    if (slots_[index] == nullptr) {
      slots_[index] = storage_.get() + stride_ * used_++;
      std::fill_n(slots_[index], stride_, T{0});
    }
    return slots_[index];
  }

  int64_t stride_;
  int64_t used_ = 0;
  std::vector<T*> slots_;
  hwy::AlignedFreeUniquePtr<T[]> storage_;  // NOLINT(modernize-avoid-c-arrays): Highway's owner of an array.
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
