/// Least squares on given supports.
#if defined(DS2P_KERNELS_CPU_REFIT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_REFIT_INL_H
#undef DS2P_KERNELS_CPU_REFIT_INL_H
#else
#define DS2P_KERNELS_CPU_REFIT_INL_H
#endif

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include <ds2p/kernels/cpu/coders/active_set-inl.h>
#include <ds2p/kernels/cpu/coders/dictionary-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// Works on copies of just the atoms that a row names, so the size of the dictionary costs nothing.
template <typename T>
class Refitter {
 public:
  Refitter(MatrixView<const T> dictionary, const Batch<T>& batch, int64_t max_support, bool nonnegative)
      : dictionary_(dictionary),
        batch_(batch),
        nonnegative_(nonnegative),
        atoms_(max_support, dictionary.columns),
        signal_(dictionary.columns),
        known_(dictionary.columns),
        scales_(max_support),
        fit_({atoms_.view(), {}}, std::min(max_support, dictionary.columns)) {}

  void refit(int64_t row, Support support, CodeBlock<T>& block) {
    T* known = batch_.missing.data ? known_.data() : nullptr;
    const double signal_scale = load_row("signals", batch_, row, signal_.data(), known);
    fit_.start(signal_.data(), known);
    for (int32_t i = 0; i < std::ssize(support); ++i) {
      scales_[i] = load_row<T>("dictionary", {dictionary_, {}}, support[i], atoms_.row(i), nullptr);
      if (fit_.is_full()) continue;
      const Candidate<T> candidate = fit_.propose(i, 0);
      if (candidate.is_independent()) fit_.add(candidate);
    }
    // With no correlations given, the first round of refinement is the solve itself.
    fit_.refine();
    while (nonnegative_ && drop_negatives()) fit_.refine();

    kept_.clear();
    for (const int32_t i : fit_.atoms()) kept_.push_back(support[i]);
    const auto value = [&](int64_t slot) {
      return fit_.coefficients()[slot] * (scales_[fit_.atoms()[slot]] / signal_scale);
    };
    append_code(kept_, value, block);
  }

 private:
  /// Drops atoms one at a time, the most negative first, since that may mend the others. Says whether any went.
  bool drop_negatives() {
    const int64_t size = fit_.size();
    for (Best<T> worst = most_negative(); worst.score > 0; worst = most_negative()) fit_.remove(worst.index);
    return fit_.size() < size;
  }

  [[nodiscard]] Best<T> most_negative() const {
    const Tag<T> tag;
    return find_best<T>(fit_.size(), [&](int64_t i) HWY_ATTR {
      const Vector<T> norms = hn::Sqrt(hn::Load(tag, fit_.factor().energies() + i));
      return hn::Mul(hn::Neg(hn::Load(tag, fit_.coefficients() + i)), norms);
    });
  }

  MatrixView<const T> dictionary_;
  Batch<T> batch_;
  bool nonnegative_;
  PaddedMatrix<T> atoms_;
  PaddedRow<T> signal_;
  PaddedRow<T> known_;
  std::vector<T> scales_;
  std::vector<int32_t> kept_;
  ActiveSet<T> fit_;
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
