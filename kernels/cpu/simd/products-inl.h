/// Products of a few rows with a matrix, all on one register-tiled micro-kernel. Each output adds its terms in
/// ascending order, so its bits do not depend on which rows it was computed beside.
#if defined(DS2P_KERNELS_CPU_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_PRODUCTS_INL_H
#undef DS2P_KERNELS_CPU_PRODUCTS_INL_H
#else
#define DS2P_KERNELS_CPU_PRODUCTS_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include <ds2p/core/runtime/parallel.h>
#include <ds2p/kernels/cpu/simd/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// Rows that the micro-kernel computes at once.
inline constexpr int kTileRows = 6;

/// Vectors across a tile of so many rows, such that the sums, one row of the matrix and a weight fit in registers.
constexpr int tile_vectors(int rows) {
  if (HWY_MAX_BYTES == 64) return std::min(13, 30 / (rows + 1));
  return rows == 1 ? 13 : 15 / (rows + 1);
}

/// The terms of a product pair a weight, by its offset in an input row, with a row of the matrix.
/// These are all the rows, with weights `stride` apart.
struct AllTerms {
  int64_t count;
  int64_t stride = 1;
  [[nodiscard]] int64_t size() const { return count; }
  [[nodiscard]] int64_t weight(int64_t term) const { return term * stride; }
  [[nodiscard]] static int64_t row(int64_t term) { return term; }
};

/// Some of the rows, with the weights at the same positions of a dense input.
struct DenseTerms {
  Support support;
  [[nodiscard]] int64_t size() const { return std::ssize(support); }
  [[nodiscard]] int64_t weight(int64_t term) const { return support[term]; }
  [[nodiscard]] int64_t row(int64_t term) const { return support[term]; }
};

/// Some of the rows, with the weights packed side by side.
struct PackedTerms {
  Support support;
  [[nodiscard]] int64_t size() const { return std::ssize(support); }
  [[nodiscard]] static int64_t weight(int64_t term) { return term; }
  [[nodiscard]] int64_t row(int64_t term) const { return support[term]; }
};

enum class Output : uint8_t { kAssign, kAdd };

/// outputs[r][column + j] (+)= Σ inputs[r][weight] · panel[row · stride + j], for j across `kVectors` vectors.
template <int kRows, int kVectors, typename T, typename Terms>
HWY_NOINLINE void multiply_tile(const T* const* inputs, Terms terms, const T* panel, int64_t stride, T* const* outputs,
                                int64_t column, Output mode) {
  const Tag<T> tag;
  std::array<std::array<Vector<T>, kVectors>, kRows> sums;
#pragma GCC unroll 16
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) {
      sums[r][v] = mode == Output::kAdd ? hn::Load(tag, outputs[r] + column + v * kLanes<T>) : hn::Zero(tag);
    }
  }
  for (int64_t term = 0; term < terms.size(); ++term) {
    const T* row = panel + terms.row(term) * stride;
#pragma GCC unroll 16
    for (int r = 0; r < kRows; ++r) {
      const Vector<T> weight = hn::Set(tag, inputs[r][terms.weight(term)]);
#pragma GCC unroll 16
      for (int v = 0; v < kVectors; ++v)
        sums[r][v] = hn::MulAdd(weight, hn::Load(tag, row + v * kLanes<T>), sums[r][v]);
    }
  }
#pragma GCC unroll 16
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) hn::Store(sums[r][v], tag, outputs[r] + column + v * kLanes<T>);
  }
}

/// The micro-kernel across all columns of `matrix`, in panels of even width: a narrow last one would wait on latency.
template <int kRows, typename T, typename Terms>
void multiply_rows(const T* const* inputs, Terms terms, MatrixView<const T> matrix, T* const* outputs, Output mode) {
  int64_t vectors = ceil_div(matrix.columns, kLanes<T>);
  int64_t column = 0;
  for (int64_t panels = ceil_div(vectors, tile_vectors(kRows)); panels > 0; --panels) {
    const int64_t width = kRows == 1 ? ceil_div(vectors, panels) : std::min<int64_t>(vectors, tile_vectors(kRows));
    with_constant<tile_vectors(kRows)>(width, [&](auto count) {
      multiply_tile<kRows, count()>(inputs, terms, matrix.data + column, matrix.stride, outputs, column, mode);
    });
    vectors -= width;
    column += width * kLanes<T>;
  }
}

/// output (+)= Σ input[weight] · matrix[row]. The output and the matrix's rows are aligned and padded.
template <typename T, typename Terms>
void multiply(const T* input, Terms terms, MatrixView<const T> matrix, T* output, Output mode = Output::kAssign) {
  multiply_rows<1>(&input, terms, matrix, &output, mode);
}

/// The same for several rows that share their terms.
template <typename T, typename Terms>
void multiply(std::span<const T* const> inputs, Terms terms, MatrixView<const T> matrix, T* const* outputs,
              Output mode = Output::kAssign) {
  for (int64_t first = 0; first < std::ssize(inputs); first += kTileRows) {
    with_constant<kTileRows>(std::ssize(inputs) - first, [&](auto rows) {
      multiply_rows<rows()>(&inputs[first], terms, matrix, outputs + first, mode);
    });
  }
}

/// Atoms [atoms, features] transposed into panels that the micro-kernel reads front to back.
template <typename T>
class PackedAtoms {
 public:
  /// Atoms in a panel.
  static constexpr int64_t kWidth = tile_vectors(kTileRows) * kLanes<T>;

  PackedAtoms() = default;
  explicit PackedAtoms(MatrixView<const T> atoms)
      : atoms_(atoms.rows), features_(atoms.columns), panels_(ceil_div(atoms_, kWidth) * features_, kWidth) {
    const int64_t block_atoms = kWidth * ceil_div(kFillValues, kWidth * std::max<int64_t>(features_, 1));
    for_each_block(atoms_, block_atoms, [&](const Block& block, int /*worker*/) {
      for (int64_t atom = block.begin; atom < block.end; ++atom) {
        T* target = panels_.row(atom / kWidth * features_) + atom % kWidth;
        for (int64_t feature = 0; feature < features_; ++feature) target[feature * kWidth] = atoms.row(atom)[feature];
      }
    });
  }

  /// outputs[r][i] = ⟨inputs[r], atom i⟩ for every atom. The outputs are aligned and padded; the inputs need not be.
  void correlate(std::span<const T* const> inputs, T* const* outputs) const { correlate(inputs, outputs, atoms_); }

  /// The same for at least the first `count` atoms.
  void correlate(std::span<const T* const> inputs, T* const* outputs, int64_t count) const {
    for (int64_t column = 0; column < count; column += kWidth) {
      const T* panel = panels_.row(column / kWidth * features_);
      with_constant<tile_vectors(kTileRows)>(ceil_div(atoms_ - column, kLanes<T>), [&](auto vectors) {
        for (int64_t first = 0; first < std::ssize(inputs); first += kTileRows) {
          with_constant<kTileRows>(std::ssize(inputs) - first, [&](auto rows) {
            multiply_tile<rows(), decltype(vectors)::value>(&inputs[first], AllTerms{features_}, panel, kWidth,
                                                            outputs + first, column, Output::kAssign);
          });
        }
      });
    }
  }

 private:
  int64_t atoms_ = 0;
  int64_t features_ = 0;
  PaddedMatrix<T> panels_;
};

/// ⟨a, b⟩ for aligned rows padded with zeros.
template <typename T>
HWY_INLINE T dot(const T* a, const T* b, int64_t count) {
  const Tag<T> tag;
  Vector<T> even = hn::Zero(tag);
  Vector<T> odd = hn::Zero(tag);
  int64_t i = 0;
  for (; i + kLanes<T> < count; i += 2 * kLanes<T>) {
    even = hn::MulAdd(hn::Load(tag, a + i), hn::Load(tag, b + i), even);
    odd = hn::MulAdd(hn::Load(tag, a + i + kLanes<T>), hn::Load(tag, b + i + kLanes<T>), odd);
  }
  if (i < count) even = hn::MulAdd(hn::Load(tag, a + i), hn::Load(tag, b + i), even);
  return hn::ReduceSum(tag, hn::Add(even, odd));
}

/// output[i] = ⟨input, matrix[rows[i]]⟩ for aligned rows padded with zeros.
template <typename T>
void dots(const T* input, MatrixView<const T> matrix, Support rows, T* output) {
  constexpr int kMaxRows = 6;
  const Tag<T> tag;
  for (int64_t first = 0; first < std::ssize(rows); first += kMaxRows) {
    with_constant<kMaxRows>(std::ssize(rows) - first, [&](auto count) HWY_ATTR {
      std::array<Vector<T>, count()> sums;
      for (Vector<T>& sum : sums) sum = hn::Zero(tag);
      for (int64_t i = 0; i < matrix.columns; i += kLanes<T>) {
        const Vector<T> entries = hn::Load(tag, input + i);
        for (int r = 0; r < count(); ++r) {
          sums[r] = hn::MulAdd(entries, hn::Load(tag, matrix.row(rows[first + r]) + i), sums[r]);
        }
      }
      for (int r = 0; r < count(); ++r) output[first + r] = hn::ReduceSum(tag, sums[r]);
    });
  }
}

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
