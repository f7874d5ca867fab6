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
#include <utility>
#include <vector>

#include <ds2p/kernels/cpu/coders/dictionary-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

template <typename T>
class Thresholding {
 public:
  Thresholding(const Dictionary<T>& dictionary, const ThresholdOptions& options)
      : dictionary_(dictionary),
        options_(options),
        sparsity_(std::min(options.sparsity.value_or(dictionary.size()), dictionary.size())),
        scores_(dictionary.size()) {}

  void encode(std::span<const Signal<T>> signals, CodeBlock<T>& block) {
    for (const Signal<T>& signal : signals) {
      select(signal);
      const size_t first = block.values.size();
      for (const int32_t atom : kept_) {
        const double norm = signal.norms[atom];
        const double coefficient = signal.correlations[atom] / (norm * norm);
        const auto value = static_cast<T>(coefficient * (dictionary_.scale() / signal.scale));
        if (value == 0) continue;
        block.indices.push_back(atom);
        block.values.push_back(value);
      }
      block.counts.push_back(static_cast<int32_t>(block.values.size() - first));
    }
  }

 private:
  /// Up to this sparsity, a pass over the scores for each atom kept is quicker than a partial sort.
  static constexpr int64_t kFew = 16 * kLanes<T>;

  /// Lists the atoms to keep, in ascending order. Ties go to the earlier atom.
  void select(const Signal<T>& signal) {
    score(signal);
    kept_.clear();
    if (sparsity_ <= kFew && sparsity_ < dictionary_.size()) {
      pick_one_by_one();
    } else {
      pick_all_at_once();
    }
    if (!std::ranges::is_sorted(kept_)) std::ranges::sort(kept_);
  }

  /// Scores are zero unless they pass the threshold.
  void score(const Signal<T>& signal) {
    const Tag<T> tag;
    const Vector<T> ignored_sign = options_.nonnegative ? hn::Zero(tag) : hn::SignBit(tag);
    const Vector<T> cut = hn::Set(tag, saturate<T>(options_.threshold * signal.scale));
    for (int64_t i = 0; i < dictionary_.size(); i += kLanes<T>) {
      const Vector<T> norms = hn::Load(tag, signal.norms + i);
      const Vector<T> scores = hn::Div(hn::AndNot(ignored_sign, hn::Load(tag, signal.correlations + i)), norms);
      const auto passed = hn::And(hn::Gt(scores, cut), hn::Gt(norms, hn::Zero(tag)));
      hn::Store(hn::IfThenElseZero(passed, scores), tag, scores_.data() + i);
    }
  }

  void pick_one_by_one() {
    T* scores = scores_.data();
    while (std::ssize(kept_) < sparsity_) {
      const Best<T> best =
          find_best<T>(dictionary_.size(), [=](int64_t i) HWY_ATTR { return hn::Load(Tag<T>{}, scores + i); });
      if (best.score == 0) return;
      kept_.push_back(best.index);
      scores[best.index] = 0;
    }
  }

  void pick_all_at_once() {
    const Tag<T> tag;
    for (int64_t i = 0; i < dictionary_.size(); i += kLanes<T>) {
      if (hn::AllTrue(tag, hn::Eq(hn::Load(tag, scores_.data() + i), hn::Zero(tag)))) continue;
      for (int64_t atom = i; atom < i + kLanes<T>; ++atom) {
        if (scores_[atom] > 0) kept_.push_back(static_cast<int32_t>(atom));
      }
    }
    if (std::ssize(kept_) <= sparsity_) return;
    std::ranges::nth_element(kept_, kept_.begin() + sparsity_, {},
                             [&](int32_t atom) { return std::pair(-scores_[atom], atom); });
    kept_.resize(sparsity_);
  }

  const Dictionary<T>& dictionary_;
  ThresholdOptions options_;
  int64_t sparsity_;
  PaddedRow<T> scores_;
  std::vector<int32_t> kept_;
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
