/// The two ways to get the image of a step, for any coder built on a Pursuit.
#if defined(DS2P_KERNELS_CPU_FORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_FORMS_INL_H
#undef DS2P_KERNELS_CPU_FORMS_INL_H
#else
#define DS2P_KERNELS_CPU_FORMS_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/kernels/cpu/coders/pursuit-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// Combines the active atoms' rows of the Gram matrix. Signals go one by one, so that those rows stay in the cache.
template <typename T, typename Method>
class GramForm {
 public:
  template <typename Options>
  GramForm(const Dictionary<T>& dictionary, const Options& options)
      : gram_(dictionary.gram()), method_(dictionary, gram_, options), image_(dictionary.size()) {}

  void encode(std::span<const Signal<T>> signals, CodeBlock<T>& block) {
    const ActiveSet<T>& fit = method_.fit();
    for (const Signal<T>& signal : signals) {
      for (bool going = method_.start(signal); going; going = method_.advance(image_.data())) {
        find_image(fit.factor().direction(), fit.direction_atoms());
      }
      method_.finish(block);
    }
  }

 private:
  /// Rows read side by side, and the columns that stay in the first-level cache meanwhile.
  static constexpr int kStreams = 6;
  static constexpr int64_t kChunk = 4096 / sizeof(T);

  void find_image(const T* weights, Support atoms) {
    // If the rows overflow the cache, it still holds the end that was read last.
    backward_ = !backward_;
    const int64_t stride = backward_ ? -kChunk : kChunk;
    const int64_t columns = gram_.columns;
    const auto inside = [=](int64_t column) { return column >= 0 && column < columns; };
    for (int64_t begin = backward_ ? (columns - 1) / kChunk * kChunk : 0; inside(begin); begin += stride) {
      for (int64_t first = 0; first < std::ssize(atoms); first += kStreams) {
        if (inside(begin + stride)) prefetch_share(atoms, first, begin + stride);
        with_constant<kStreams>(std::ssize(atoms) - first, [&](auto count) HWY_ATTR {
          add_rows<count()>(weights, atoms, first, begin, std::min(begin + kChunk, columns));
        });
      }
    }
  }

  /// Only the newest row comes from main memory. Each pass over a chunk fetches its share of that row's next one.
  HWY_INLINE void prefetch_share(Support atoms, int64_t first, int64_t begin) const {
    const int64_t passes = ceil_div(std::ssize(atoms), kStreams);
    const int64_t end = std::min(begin + kChunk, gram_.columns);
    const int64_t share = ceil_div(kChunk / kCacheLine<T>, passes) * kCacheLine<T>;
    begin += first / kStreams * share;
    for (int64_t i = begin; i < std::min(begin + share, end); i += kCacheLine<T>) {
      __builtin_prefetch(gram_.row(atoms.back()) + i, 0, 2);
    }
  }

  template <int kRows>
  HWY_INLINE void add_rows(const T* weights, Support atoms, int64_t first, int64_t begin, int64_t end) {
    const Tag<T> tag;
    std::array<Vector<T>, kRows> factors;
    std::array<const T*, kRows> rows;
    for (int r = 0; r < kRows; ++r) {
      factors[r] = hn::Set(tag, weights[first + r]);
      rows[r] = gram_.row(atoms[first + r]);
    }
    T* image = image_.data();
    for (int64_t i = begin; i < end; i += kLanes<T>) {
      Vector<T> sum = first > 0 ? hn::Load(tag, image + i) : hn::Zero(tag);
      for (int r = 0; r < kRows; ++r) sum = hn::MulAdd(factors[r], hn::Load(tag, rows[r] + i), sum);
      hn::Store(sum, tag, image + i);
    }
  }

  MatrixView<const T> gram_;
  Method method_;
  PaddedRow<T> image_;
  bool backward_ = false;
};

/// Forms the step's vector and correlates it with the atoms. Signals go in lockstep, to share each pass over them.
template <typename T, typename Method>
class DirectForm {
 public:
  template <typename Options>
  DirectForm(const Dictionary<T>& dictionary, const Options& options)
      : dictionary_(dictionary), vectors_(kGroupSize, dictionary.features()), images_(kGroupSize, dictionary.size()) {
    methods_.reserve(kGroupSize);
    methods_.emplace_back(dictionary, MatrixView<const T>{}, options);
    for (int64_t i = 0; i < kGroupSize; ++i) {
      inputs_[i] = vectors_.row(i);
      outputs_[i] = images_.row(i);
    }
  }

  void encode(std::span<const Signal<T>> signals, CodeBlock<T>& block) {
    while (methods_.size() < signals.size()) methods_.push_back(methods_.front());
    std::array<Method*, kGroupSize> going{};
    int64_t count = 0;
    for (size_t i = 0; i < signals.size(); ++i) {
      if (methods_[i].start(signals[i])) going[count++] = &methods_[i];
    }
    while (count > 0) {
      check_deadline();
      for (int64_t i = 0; i < count; ++i) {
        const ActiveSet<T>& fit = going[i]->fit();
        fit.combine(fit.factor().direction(), fit.direction_atoms(), vectors_.row(i));
      }
      dictionary_.packed().correlate(std::span(inputs_).first(count), outputs_.data());
      const int64_t stepped = std::exchange(count, 0);
      for (int64_t i = 0; i < stepped; ++i) {
        if (going[i]->advance(images_.row(i))) going[count++] = going[i];
      }
    }
    for (size_t i = 0; i < signals.size(); ++i) methods_[i].finish(block);
  }

 private:
  const Dictionary<T>& dictionary_;
  std::vector<Method> methods_;
  PaddedMatrix<T> vectors_;
  PaddedMatrix<T> images_;
  std::array<const T*, kGroupSize> inputs_{};
  std::array<T*, kGroupSize> outputs_{};
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
