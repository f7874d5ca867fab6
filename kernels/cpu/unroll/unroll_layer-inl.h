/// One dictionary D of an unroll, stored so that x·D and e·Dᵀ cost what its sparsity and that of x allow.
#if defined(DS2P_KERNELS_CPU_UNROLL_LAYER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_UNROLL_LAYER_INL_H
#undef DS2P_KERNELS_CPU_UNROLL_LAYER_INL_H
#else
#define DS2P_KERNELS_CPU_UNROLL_LAYER_INL_H
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include <ds2p/kernels/cpu/simd/products-inl.h>
#include <ds2p/kernels/cpu/simd/sparse_rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// Most rows that one call of a layer takes.
inline constexpr int64_t kMaxFrames = 72;

/// Pointers to the `picked` rows of a matrix, as the micro-kernel takes them.
template <typename Matrix>
auto row_pointers(Matrix& matrix, Support picked) {
  std::array<decltype(matrix.row(0)), kMaxFrames> pointers;  // NOLINT(*-member-init): only the first few are read.
  for (size_t i = 0; i < picked.size(); ++i) pointers[i] = matrix.row(picked[i]);
  return pointers;
}

template <typename T>
class Layer {
 public:
  /// With `gram`, `dictionary` is D Dᵀ. Then x·D stands for x·D·Dᵀ, and nothing is left for the transpose to do.
  Layer(MatrixView<const T> dictionary, bool gram)
      : atoms_(dictionary.rows), features_(dictionary.columns), gram_(gram) {
    if (!gram && gather_entries(dictionary)) return;
    dense_ = PaddedMatrix<T>(dictionary);
    if (gram) return;
    packed_ = PackedAtoms<T>(dictionary);
    for (int64_t atom = 0; atom < atoms_; ++atom) {
      largest_l2_ = std::max(largest_l2_, std::sqrt(dot(dense_.row(atom), dense_.row(atom), features_)));
    }
    largest_l1_ = largest_l2_ * std::sqrt(static_cast<T>(features_));
  }

  [[nodiscard]] int64_t atoms() const { return atoms_; }
  [[nodiscard]] int64_t features() const { return features_; }
  [[nodiscard]] bool is_gram() const { return gram_; }
  [[nodiscard]] bool is_sparse() const { return width_ > 0; }

  /// Hölder's bound on |⟨v, atom⟩| over all atoms, given ‖v‖₂ and ‖v‖∞.
  [[nodiscard]] T correlation_bound(T l2, T largest) const { return std::min(l2 * largest_l2_, largest * largest_l1_); }

  /// Whether correlating with `count` chosen atoms beats correlating with all of them in a tile.
  [[nodiscard]] bool prefers_chosen(int64_t count) const { return !gram_ && (is_sparse() || count * 4 < atoms_); }

  /// outputs[f] = inputs[f]·D for each f in `frames`.
  void apply(const SparseRows<T>& inputs, Support frames, PaddedMatrix<T>& outputs, SupportUnion& scratch) const {
    if (is_sparse()) {
      for (const int32_t f : frames) scatter(inputs.values.row(f), inputs.supports[f].view(), outputs.row(f));
      return;
    }
    if (std::ssize(frames) > kTileRows && 2 * total_support(inputs, frames) > std::ssize(frames) * atoms_) {
      apply_by_panels(inputs.values, frames, scratch.of(inputs, frames), outputs);
      return;
    }
    for (size_t first = 0; first < frames.size(); first += kTileRows) {
      apply_tile(inputs, frames.subspan(first, std::min<size_t>(kTileRows, frames.size() - first)), outputs, scratch);
    }
  }

  /// outputs[f] = inputs[f]·Dᵀ for each f in `frames`.
  void correlate(const PaddedMatrix<T>& inputs, Support frames, PaddedMatrix<T>& outputs) const {
    if (gram_) {
      for (const int32_t f : frames) std::copy_n(inputs.row(f), inputs.stride(), outputs.row(f));
    } else if (is_sparse()) {
      for (const int32_t f : frames) gather(inputs.row(f), AllTerms{atoms_}, outputs.row(f));
    } else if (!frames.empty()) {
      packed_.correlate({row_pointers(inputs, frames).data(), frames.size()}, row_pointers(outputs, frames).data());
    }
  }

  /// output[i] = ⟨input, atom i⟩ for each i in `chosen`.
  void correlate(const T* input, Support chosen, T* output) const {
    if (is_sparse()) {
      gather(input, DenseTerms{chosen}, output);
    } else {
      std::array<T, kTileRows> values{};
      for (size_t first = 0; first < chosen.size(); first += kTileRows) {
        const Support group = chosen.subspan(first, std::min<size_t>(kTileRows, chosen.size() - first));
        dots(input, dense_.view(), group, values.data());
        for (size_t i = 0; i < group.size(); ++i) output[group[i]] = values[i];
      }
    }
  }

 private:
  struct Entry {
    int32_t feature = 0;
    T value = 0;
  };

  // A scalar multiply-add costs about as much as this many in a vector tile.
  static constexpr int64_t kScalarCost = 10;
  static constexpr int kUnrolledWidths = 8;

  // Keeps `width_` entries an atom, padded with zeros, unless some atom has too many for that to pay.
  bool gather_entries(MatrixView<const T> dictionary) {
    PaddedMatrix<T> row(1, features_);
    IndexList support(features_);
    std::vector<Entry> found;
    std::vector<int64_t> ends;
    int64_t width = 1;
    for (int64_t atom = 0; atom < atoms_; ++atom) {
      std::copy_n(dictionary.row(atom), features_, row.row(0));
      support.find_nonzeros(row.row(0), features_);
      width = std::max(width, support.size());
      if (width * kScalarCost > features_) return false;
      for (const int32_t feature : support.view()) found.push_back({feature, row.row(0)[feature]});
      ends.push_back(std::ssize(found));
    }
    width_ = width;
    entries_.resize(atoms_ * width);
    for (int64_t atom = 0, next = 0; atom < atoms_; ++atom) {
      T l1 = 0;
      T squares = 0;
      for (Entry* entry = &entries_[atom * width]; next < ends[atom]; ++entry, ++next) {
        *entry = found[next];
        l1 += std::abs(entry->value);
        squares += entry->value * entry->value;
      }
      largest_l1_ = std::max(largest_l1_, l1);
      largest_l2_ = std::max(largest_l2_, std::sqrt(squares));
    }
    return true;
  }

  // Calls `body(width)` with a compile-time width where it is small, so that the loop over an atom unrolls.
  template <typename Body>
  HWY_INLINE void with_width(const Body& body) const {
    if (width_ <= kUnrolledWidths) {
      with_constant<kUnrolledWidths>(width_, body);
    } else {
      body(width_);
    }
  }

  void scatter(const T* HWY_RESTRICT input, Support support, T* HWY_RESTRICT output) const {
    std::fill_n(output, features_, T{0});
    const Entry* entries = entries_.data();
    with_width([&](auto width) HWY_ATTR {
      for (const int32_t atom : support) {
        const T weight = input[atom];
        const Entry* first = entries + static_cast<int64_t>(atom) * width;
        for (int64_t j = 0; j < width; ++j) output[first[j].feature] += weight * first[j].value;
      }
    });
  }

  template <typename Terms>
  void gather(const T* HWY_RESTRICT input, Terms chosen, T* HWY_RESTRICT output) const {
    const Entry* entries = entries_.data();
    with_width([&](auto width) HWY_ATTR {
      for (int64_t i = 0; i < chosen.size(); ++i) {
        const Entry* first = entries + chosen.row(i) * width;
        T sum = 0;
        for (int64_t j = 0; j < width; ++j) sum += input[first[j].feature] * first[j].value;
        output[chosen.row(i)] = sum;
      }
    });
  }

  // For dense inputs. Each panel of columns serves all the frames while it is in the cache.
  void apply_by_panels(const PaddedMatrix<T>& inputs, Support frames, Support shared, PaddedMatrix<T>& outputs) const {
    constexpr int64_t kWidth = tile_vectors(kTileRows) * kLanes<T>;
    const auto rows = row_pointers(inputs, frames);
    auto targets = row_pointers(outputs, frames);
    for (int64_t column = 0; column < features_; column += kWidth) {
      const MatrixView<const T> panel{dense_.row(0) + column, atoms_, std::min(kWidth, features_ - column),
                                      dense_.stride()};
      for (size_t i = 0; i < frames.size(); ++i) targets[i] = outputs.row(frames[i]) + column;
      multiply<T>({rows.data(), frames.size()}, DenseTerms{shared}, panel, targets.data());
    }
  }

  // Row by row, each atom costs a load from the L2 cache; in a tile, half a cycle for each row.
  void apply_tile(const SparseRows<T>& inputs, Support frames, PaddedMatrix<T>& outputs, SupportUnion& scratch) const {
    const Support shared = scratch.of(inputs, frames);
    if (std::ssize(shared) * std::ssize(frames) < 3 * total_support(inputs, frames)) {
      multiply<T>({row_pointers(inputs.values, frames).data(), frames.size()}, DenseTerms{shared}, dense_.view(),
                  row_pointers(outputs, frames).data());
      return;
    }
    for (const int32_t f : frames) {
      multiply(inputs.values.row(f), DenseTerms{inputs.supports[f].view()}, dense_.view(), outputs.row(f));
    }
  }

  int64_t atoms_;
  int64_t features_;
  bool gram_;
  T largest_l1_ = 0;
  T largest_l2_ = 0;
  PaddedMatrix<T> dense_;
  PackedAtoms<T> packed_;
  int64_t width_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
