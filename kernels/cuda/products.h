/// One row times a matrix, by one block, at a cost that follows the non-zeros of the row or of the matrix.
#pragma once

#include <ds2p/kernels/cuda/block.h>

namespace ds2p::cuda {

/// [inputs, outputs]. If dense, its rows are padded to whole packs. If sparse, `values` and `places` are
/// [width, outputs]: each column's entries and their rows, padded with zeros.
template <typename T>
struct Operand {
  const T* values = nullptr;
  const int32_t* places = nullptr;
  int inputs = 0;
  int outputs = 0;
  int width = 0;
};

template <typename T>
class Multiplier {
 public:
  static constexpr int kThreads = 512;

  /// No operand may have more than `widest` inputs or outputs.
  DS2P_HOST_DEVICE Multiplier(Arena& arena, int widest)
      : terms_(arena.take<Term>(widest)),
        counts_(arena.take<int>(kMostSlices)),
        sums_(arena.take<T>(int64_t{kPacked<T>} * std::max(packs_in<T>(widest), +kThreads))) {}

  /// Calls `take(j, (row·matrix)[j])` as `for_each` would, and ends in a barrier. `take` may not write to `row`.
  template <typename Take>
  DS2P_DEVICE void operator()(const T* row, const Operand<T>& matrix, const Take& take) const {
    if (matrix.places != nullptr) {
      gather(row, matrix, take);
    } else {
      add_rows(row, matrix, take);
    }
    barrier();
  }

 private:
  static constexpr int kMostSlices = kThreads / kWarpThreads;

  struct alignas(2 * sizeof(T)) Term {
    T weight;
    int32_t input;
  };

  template <typename Take>
  DS2P_DEVICE static void gather(const T* row, const Operand<T>& matrix, const Take& take) {
    for_each(matrix.outputs, [&](int j) {
      T sum = 0;
      DS2P_UNROLL
      for (int i = 0; i < matrix.width; ++i) {
        const int entry = i * matrix.outputs + j;
        sum += row[matrix.places[entry]] * matrix.values[entry];
      }
      take(j, sum);
    });
  }

  // A row has too few packs for all the threads, so the inputs are cut into slices, whose sums are added in order.
  template <typename Take>
  DS2P_DEVICE void add_rows(const T* row, const Operand<T>& matrix, const Take& take) const {
    const int packs = packs_in<T>(matrix.outputs);
    const int slices = std::max(std::min(kThreads / packs, +kMostSlices), 1);
    const int span = (matrix.inputs + slices - 1) / slices;
    for (int slice = warp(); slice < slices; slice += warps()) {
      const int count = list_terms(row, slice * span, std::min((slice + 1) * span, matrix.inputs));
      if (lane() == 0) counts_[slice] = count;
    }
    barrier();
    for_each(slices * packs, [&](int share) {
      const int slice = share / packs;
      const int first = slice * span;
      const int end = first + counts_[slice];
      Pack<T> sum{};
      DS2P_UNROLL
      for (int i = first; i < end; ++i) {
        const Term term = terms_[i];
        sum.add(term.weight, pack_at(matrix.values, term.input * packs + share - slice * packs));
      }
      pack_at(sums_, share) = sum;
    });
    barrier();
    for_each(matrix.outputs, [&](int j) {
      T sum = 0;
      DS2P_UNROLL
      for (int slice = 0; slice < slices; ++slice) sum += sums_[slice * packs * kPacked<T> + j];
      take(j, sum);
    });
  }

  // One warp lists the non-zeros of a stretch of the row, from `terms_[begin]` on, and counts them.
  DS2P_DEVICE int list_terms(const T* row, int begin, int end) const {
    int count = 0;
    for (int first = begin; first < end; first += kLanes) {
      const int input = first + lane();
      const T weight = input < end ? row[input] : 0;
      const uint32_t kept = votes(weight != 0);
      if (weight != 0) terms_[begin + count + count_of(kept & ((1U << lane()) - 1))] = {weight, input};
      count += count_of(kept);
    }
    return count;
  }

  Term* terms_;
  int* counts_;
  T* sums_;
};

}  // namespace ds2p::cuda
