/// Thresholding: keeps the atoms with the strongest normalised correlations.
#if defined(DS2P_KERNELS_CPU_THRESHOLDING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_THRESHOLDING_INL_H
#undef DS2P_KERNELS_CPU_THRESHOLDING_INL_H
#else
#define DS2P_KERNELS_CPU_THRESHOLDING_INL_H
#endif

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include <ds2p/kernels/cpu/dictionary-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::cpu::HWY_NAMESPACE {

template <typename T>
class Thresholding {
 public:
  Thresholding(const Dictionary<T>& dictionary, const ThresholdOptions& options)
      : dictionary_(dictionary),
        options_(options),
        sparsity_(std::min(options.sparsity.value_or(dictionary.size()), dictionary.size())) {}

  void encode(std::span<const Signal<T>> signals, CodeBlock<T>& block) {
    for (const Signal<T>& signal : signals) {
      select(signal);
      const size_t first = block.values.size();
      for (const Best<T>& kept : kept_) {
        const double norm = signal.norms[kept.index];
        const double coefficient = signal.correlations[kept.index] / (norm * norm);
        const auto value = static_cast<T>(coefficient * (dictionary_.scale() / signal.scale));
        if (value == 0) continue;
        block.indices.push_back(kept.index);
        block.values.push_back(value);
      }
      block.counts.push_back(static_cast<int32_t>(block.values.size() - first));
    }
  }

 private:
  void select(const Signal<T>& signal) {
    const Tag<T> tag;
    const Vector<T> ignored_sign = options_.nonnegative ? hn::Zero(tag) : hn::SignBit(tag);
    T cut = saturate<T>(options_.threshold * signal.scale);
    kept_.clear();
    for (int64_t i = 0; i < dictionary_.size(); i += kLanes<T>) {
      const Vector<T> norms = hn::Load(tag, signal.norms + i);
      const Vector<T> magnitudes = hn::AndNot(ignored_sign, hn::Load(tag, signal.correlations + i));
      const Vector<T> scores = hn::IfThenElseZero(hn::Gt(norms, hn::Zero(tag)), hn::Div(magnitudes, norms));
      if (hn::AllFalse(tag, hn::Gt(scores, hn::Set(tag, cut)))) continue;
      HWY_ALIGN std::array<T, kLanes<T>> lanes;
      hn::Store(scores, tag, lanes.data());
      for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
        if (lanes[lane] > cut) kept_.push_back({lanes[lane], static_cast<int32_t>(i + lane)});
      }
      // Raising the cut now and then lets most vectors pass untouched.
      if (std::ssize(kept_) >= 2 * sparsity_) cut = keep_strongest();
    }
    if (std::ssize(kept_) > sparsity_) keep_strongest();
    if (!std::ranges::is_sorted(kept_, {}, &Best<T>::index)) std::ranges::sort(kept_, {}, &Best<T>::index);
  }

  /// Returns the weakest score kept. Ties go to the earlier atom.
  T keep_strongest() {
    std::ranges::nth_element(kept_, kept_.begin() + sparsity_ - 1, [](const Best<T>& a, const Best<T>& b) {
      return a.score > b.score || (a.score == b.score && a.index < b.index);
    });
    kept_.resize(sparsity_);
    return kept_.back().score;
  }

  const Dictionary<T>& dictionary_;
  ThresholdOptions options_;
  int64_t sparsity_;
  std::vector<Best<T>> kept_;
};

}  // namespace ds2p::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
