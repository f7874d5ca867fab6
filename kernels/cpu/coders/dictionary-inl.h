/// A dictionary laid out for coding, and signals laid out to match.
#if defined(DS2P_KERNELS_CPU_DICTIONARY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_DICTIONARY_INL_H
#undef DS2P_KERNELS_CPU_DICTIONARY_INL_H
#else
#define DS2P_KERNELS_CPU_DICTIONARY_INL_H
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <mutex>
#include <numeric>
#include <span>
#include <string_view>
#include <vector>

#include <ds2p/core/runtime/memory.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/kernels/cpu/coders/coder.h>
#include <ds2p/kernels/cpu/simd/products-inl.h>
#include <ds2p/kernels/cpu/simd/rows-inl.h>
#include <ds2p/kernels/cpu/simd/scaling-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// Signals that share each pass over the dictionary.
inline constexpr int64_t kGroupSize = int64_t{8} * kTileRows;

template <typename T>
inline constexpr int64_t kCacheLine = 64 / sizeof(T);

template <typename T>
class Dictionary {
 public:
  Dictionary(MatrixView<const T> source, int64_t expected_signals)
      : atoms_(source.rows, source.columns), norms_(source.rows) {
    T largest = 0;
    for (int64_t i = 0; i < size(); ++i)
      largest = std::max(largest, copy_row(source.row(i), atoms_.row(i), features()));
    if (std::isinf(largest)) require_finite("dictionary", source);
    scale_ = unit_scale(largest);
    for (int64_t i = 0; i < size(); ++i) {
      scale_row(scale_, atoms_.row(i), features());
      norms_[i] = std::sqrt(dot(atoms_.row(i), atoms_.row(i), features()));
    }
    packed_ = PackedAtoms<T>(atoms());
    // The matrix costs as much as size / 2 passes over the atoms, and saves one for each step of each signal.
    if (expected_signals >= size() / (2 * kTypicalSteps) && size() * size() * sizeof(T) <= kGramShare * total_memory())
      compute_gram();
  }

  [[nodiscard]] int64_t size() const { return atoms_.rows(); }
  [[nodiscard]] int64_t features() const { return atoms_.columns(); }
  /// What the given atoms were multiplied by.
  [[nodiscard]] T scale() const { return scale_; }
  [[nodiscard]] MatrixView<const T> atoms() const { return atoms_.view(); }
  [[nodiscard]] const T* norms() const { return norms_.data(); }
  [[nodiscard]] const PackedAtoms<T>& packed() const { return packed_; }
  /// Has no data unless it pays.
  [[nodiscard]] MatrixView<const T> gram() const { return {gram_.row(0), size(), size(), gram_.stride()}; }

  /// The atoms' squared entries, whose product with a mask gives their squared norms under it.
  [[nodiscard]] const PackedAtoms<T>& packed_squares() const {
    std::call_once(squares_made_, [this] {
      PaddedMatrix<T> squares(size(), features());
      for (int64_t i = 0; i < size(); ++i) multiply_entries(atoms_.row(i), atoms_.row(i), squares.row(i), features());
      packed_squares_ = PackedAtoms<T>(squares.view());
    });
    return packed_squares_;
  }

 private:
  static constexpr double kGramShare = 1.0 / 8;  // Of the memory.
  static constexpr int64_t kGramBlock = std::lcm(kGroupSize, PackedAtoms<T>::kWidth);

  /// Each block computes its rows up to the diagonal, where a panel ends too, and mirrors them.
  void compute_gram() {
    // An odd number of cache lines in a row keeps the rows from competing for the same cache sets.
    gram_ = PaddedMatrix<T>(size(), (ceil_div(size(), kCacheLine<T>) | 1) * kCacheLine<T>);
    for_each_block(size(), kGramBlock, [&](const Block& block, int /*worker*/) {
      std::array<const T*, kGramBlock> inputs{};
      std::array<T*, kGramBlock> outputs{};
      for (int64_t i = 0; i < block.size(); ++i) {
        inputs[i] = atoms_.row(block.begin + i);
        outputs[i] = gram_.row(block.begin + i);
      }
      packed_.correlate(std::span(inputs).first(block.size()), outputs.data(), block.end);
      for (int64_t column = 0; column < block.begin; ++column) {
        T* mirrored = gram_.row(column) + block.begin;
        for (int64_t i = 0; i < block.size(); ++i) mirrored[i] = outputs[i][column];
      }
    });
  }

  PaddedMatrix<T> atoms_;
  PaddedRow<T> norms_;
  T scale_ = 1;
  PackedAtoms<T> packed_;
  PaddedMatrix<T> gram_;
  mutable std::once_flag squares_made_;
  mutable PackedAtoms<T> packed_squares_;
};

/// One signal, ready to code. Its rows are aligned and padded.
template <typename T>
struct Signal {
  const T* values;  ///< [features], times `scale`, and 0 where missing.
  const T* known;   ///< [features] of 1 and 0, or null without a mask.
  T* correlations;  ///< [atoms] inner products, which the coder may overwrite.
  const T* norms;   ///< [atoms] on the known entries.
  double scale;
};

/// Copies a row, brings it near 1, and returns what it was multiplied by. `known` is null unless the batch has a mask.
template <typename T>
HWY_INLINE T load_row(std::string_view name, const Batch<T>& batch, int64_t row, T* values, T* known) {
  const int64_t features = batch.signals.columns;
  const T* source = batch.signals.row(row);
  if (known) {
    const bool* missing = batch.missing.row(row);
    for (int64_t i = 0; i < features; ++i) {
      known[i] = missing[i] ? 0 : 1;
      values[i] = missing[i] ? 0 : source[i];
    }
    source = values;
  }
  const T largest = copy_row(source, values, features);
  if (std::isinf(largest)) require_finite(name, batch.signals, batch.missing);
  const T scale = unit_scale(largest);
  scale_row(scale, values, features);
  return scale;
}

/// Prepares the signals of a batch, a group at a time.
template <typename T>
class SignalGroup {
 public:
  SignalGroup(const Dictionary<T>& dictionary, const Batch<T>& batch)
      : dictionary_(dictionary),
        batch_(batch),
        values_(std::min(kGroupSize, batch.signals.rows), dictionary.features()),
        known_(masked() ? values_.rows() : 0, dictionary.features()),
        correlations_(values_.rows(), dictionary.size()),
        norms_(known_.rows(), dictionary.size()) {}

  /// The signals stay valid until the next call.
  std::span<const Signal<T>> load(const Block& block) {
    for (int64_t i = 0; i < block.size(); ++i) {
      T* known = masked() ? known_.row(i) : nullptr;
      const T scale = load_row("signals", batch_, block.begin + i, values_.row(i), known);
      signals_[i] = {values_.row(i), known, correlations_.row(i), masked() ? norms_.row(i) : dictionary_.norms(),
                     scale};
    }
    correlate(dictionary_.packed(), values_, block.size(), correlations_);
    if (masked()) find_norms(block.size());
    return std::span(signals_).first(block.size());
  }

 private:
  [[nodiscard]] bool masked() const { return batch_.missing.data != nullptr; }

  static void correlate(const PackedAtoms<T>& atoms, const PaddedMatrix<T>& from, int64_t rows, PaddedMatrix<T>& to) {
    std::array<const T*, kGroupSize> inputs{};
    std::array<T*, kGroupSize> outputs{};
    for (int64_t i = 0; i < rows; ++i) {
      inputs[i] = from.row(i);
      outputs[i] = to.row(i);
    }
    atoms.correlate(std::span(inputs).first(rows), outputs.data());
  }

  void find_norms(int64_t rows) {
    const Tag<T> tag;
    correlate(dictionary_.packed_squares(), known_, rows, norms_);
    T* norms = norms_.row(0);
    for (int64_t i = 0; i < rows * norms_.stride(); i += kLanes<T>) {
      hn::Store(hn::Sqrt(hn::Load(tag, norms + i)), tag, norms + i);
    }
  }

  const Dictionary<T>& dictionary_;
  Batch<T> batch_;
  PaddedMatrix<T> values_;
  PaddedMatrix<T> known_;
  PaddedMatrix<T> correlations_;
  PaddedMatrix<T> norms_;
  std::array<Signal<T>, kGroupSize> signals_{};
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
