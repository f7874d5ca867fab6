/// Dense rows that know where their non-zeros are, so that work can follow the sparsity.
#if defined(DS2P_KERNELS_CPU_SPARSE_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_SPARSE_ROWS_INL_H
#undef DS2P_KERNELS_CPU_SPARSE_ROWS_INL_H
#else
#define DS2P_KERNELS_CPU_SPARSE_ROWS_INL_H
#endif

#include <algorithm>
#include <cstdint>
#include <vector>

#include <ds2p/kernels/cpu/simd/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// True for NaN too, which must spread rather than vanish.
template <typename V>
HWY_INLINE auto is_nonzero(V values) {
  return hn::Not(hn::Eq(values, hn::Zero(hn::DFromV<V>{})));
}

/// Ascending positions below a fixed bound.
class IndexList {
 public:
  // A vector store may write a whole vector past the last position.
  explicit IndexList(int64_t bound) : storage_(hwy::AllocateAligned<int32_t>(bound + 2 * kLanes<int32_t>)) {}

  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] Support view() const { return {storage_.get(), static_cast<size_t>(size_)}; }

  void clear() { size_ = 0; }

  void assign(Support positions) {
    std::ranges::copy(positions, storage_.get());
    size_ = std::ssize(positions);
  }

  /// Refills the list. `visit(add)` calls `add(first, mask)` for each vector of `T`, by its first position.
  template <typename T, typename Visit>
  HWY_INLINE void fill(const Visit& visit) {
    const hn::Rebind<int32_t, Tag<T>> narrow;
    int32_t* end = storage_.get();
    visit([&](int64_t first, hn::Mask<Tag<T>> mask) HWY_ATTR {
      const auto positions = hn::Iota(narrow, static_cast<int32_t>(first));
      if constexpr (sizeof(T) == sizeof(int32_t)) {
        end += hn::CompressStore(positions, hn::RebindMask(narrow, mask), narrow, end);
      } else {
        const hn::RebindToSigned<Tag<T>> wide;
        end += hn::CompressStore(positions, hn::DemoteMaskTo(narrow, wide, hn::RebindMask(wide, mask)), narrow, end);
      }
    });
    size_ = end - storage_.get();
  }

  /// Refills the list with the non-zeros of an aligned, padded row.
  template <typename T>
  void find_nonzeros(const T* row, int64_t count) {
    fill<T>([&](const auto& add) HWY_ATTR {
      for (int64_t i = 0; i < count; i += kLanes<T>) add(i, is_nonzero(hn::Load(Tag<T>{}, row + i)));
    });
  }

 private:
  hwy::AlignedFreeUniquePtr<int32_t[]> storage_;  // NOLINT(modernize-avoid-c-arrays): Highway's owner of an array.
  int64_t size_ = 0;
};

/// Each row is zero outside its support.
template <typename T>
struct SparseRows {
  PaddedMatrix<T> values;
  std::vector<IndexList> supports;

  SparseRows(int64_t rows, int64_t columns) : values(rows, columns) {
    supports.reserve(rows);
    for (int64_t i = 0; i < rows; ++i) supports.emplace_back(columns);
  }

  void find_support(int64_t index) { supports[index].find_nonzeros(values.row(index), values.columns()); }

  void clear(int64_t index) {
    T* row = values.row(index);
    if (supports[index].size() * kLanes<T> > values.columns()) {
      std::fill_n(row, values.stride(), T{0});
    } else {
      for (const int32_t position : supports[index].view()) row[position] = 0;
    }
    supports[index].clear();
  }
};

/// Scratch space for merging supports.
class SupportUnion {
 public:
  explicit SupportUnion(int64_t bound) : marks_(1, bound), merged_(bound) {}

  /// The positions where any of the `picked` rows is non-zero. The next call overwrites them.
  template <typename T>
  Support of(const SparseRows<T>& rows, Support picked) {
    if (picked.size() == 1) return rows.supports[picked.front()].view();
    int32_t* marks = marks_.row(0);
    for (const int32_t row : picked) {
      const IndexList& support = rows.supports[row];
      if (support.size() == rows.values.columns()) {
        std::fill_n(marks, support.size(), 0);
        return support.view();
      }
      for (const int32_t position : support.view()) marks[position] = 1;
    }
    merged_.find_nonzeros(marks, rows.values.columns());
    std::fill_n(marks, rows.values.columns(), 0);
    return merged_.view();
  }

 private:
  PaddedMatrix<int32_t> marks_;
  IndexList merged_;
};

template <typename T>
int64_t total_support(const SparseRows<T>& rows, Support picked) {
  int64_t total = 0;
  for (const int32_t row : picked) total += rows.supports[row].size();
  return total;
}

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
