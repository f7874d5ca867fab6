/// The two ways to get the image of a step, for any coder built on a Pursuit.
#if defined(DS2P_KERNELS_CPU_FORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_FORMS_INL_H
#undef DS2P_KERNELS_CPU_FORMS_INL_H
#else
#define DS2P_KERNELS_CPU_FORMS_INL_H
#endif

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <ds2p/kernels/cpu/pursuit-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::cpu::HWY_NAMESPACE {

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
        multiply(fit.factor().direction(), PackedTerms{fit.direction_atoms()}, gram_, image_.data());
      }
      method_.finish(block);
    }
  }

 private:
  MatrixView<const T> gram_;
  Method method_;
  PaddedRow<T> image_;
};

/// Forms the step's vector and correlates it with the atoms. Signals go in lockstep, to share each pass over them.
template <typename T, typename Method>
class DirectForm {
 public:
  template <typename Options>
  DirectForm(const Dictionary<T>& dictionary, const Options& options)
      : dictionary_(dictionary), vectors_(kGroupSize, dictionary.features()), images_(kGroupSize, dictionary.size()) {
    methods_.reserve(kGroupSize);
    for (int64_t i = 0; i < kGroupSize; ++i) {
      methods_.emplace_back(dictionary, MatrixView<const T>{}, options);
      inputs_[i] = vectors_.row(i);
      outputs_[i] = images_.row(i);
    }
  }

  void encode(std::span<const Signal<T>> signals, CodeBlock<T>& block) {
    std::array<Method*, kGroupSize> going{};
    int64_t count = 0;
    for (size_t i = 0; i < signals.size(); ++i) {
      if (methods_[i].start(signals[i])) going[count++] = &methods_[i];
    }
    while (count > 0) {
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

}  // namespace ds2p::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
