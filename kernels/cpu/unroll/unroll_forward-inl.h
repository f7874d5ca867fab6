/// The forward pass of an unroll.
#if defined(DS2P_KERNELS_CPU_UNROLL_FORWARD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_UNROLL_FORWARD_INL_H
#undef DS2P_KERNELS_CPU_UNROLL_FORWARD_INL_H
#else
#define DS2P_KERNELS_CPU_UNROLL_FORWARD_INL_H
#endif

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/kernels/cpu/unroll/unroll_frames-inl.h>
#include <ds2p/kernels/cpu/unroll/unroll_screen-inl.h>
#include <ds2p/kernels/cpu/unroll/unroll_tape-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// One thread's workspace. It takes a tile of samples through the iterations in step, one frame each, so that they
/// share the dictionaries' trips through the cache.
template <typename T>
class ForwardPass {
 public:
  ForwardPass(const Network<T>& network, int64_t tile)
      : network_(network),
        frames_(network, tile),

        correlations_(tile, deepest().atoms()),
        tapes_(tile, Tape<T>(deepest().atoms())) {
    for (int64_t f = 0; f < tile; ++f) screens_.emplace_back(deepest());
  }

  /// Codes the samples of `block`. `tapes` is indexed by sample, or null.
  void run(const Block& block, const std::vector<MatrixView<T>>& codes, Tape<T>* tapes) {
    const Recurrence& recurrence = network_.problem.recurrence;
    start(block);
    for (int64_t k = 0; k < recurrence.iterations; ++k) {
      if (k == 0 || k == recurrence.wake_at()) wake(block.size());
      if (awake_.empty()) continue;
      if (k % kIterationsBetweenChecks == 0) check_deadline();
      const bool taped = tapes != nullptr && k >= recurrence.first_differentiated;
      if (taped && k == recurrence.first_differentiated) {
        record(point().values);
        record(code());
      }
      iterate(k);
      if (taped) {
        keep_dense_frames();
        record(code());
      }
      std::swap(awake_, restless_);
    }
    for (int64_t f = 0; f < block.size(); ++f) {
      for (int64_t l = 0; l < network_.depth(); ++l) {
        std::copy_n(frames_.codes[l].row(f), codes[l].columns, codes[l].row(block.begin + f));
      }
      if (tapes != nullptr) tapes[block.begin + f] = tapes_[f].take();
    }
  }

 private:
  static constexpr int64_t kIterationsBetweenChecks = 32;

  [[nodiscard]] const Layer<T>& deepest() const { return network_.layers.front(); }
  [[nodiscard]] SparseRows<T>& point() { return frames_.hidden.front(); }
  [[nodiscard]] PaddedMatrix<T>& code() { return frames_.codes.front(); }

  void start(const Block& block) {
    for (int64_t f = 0; f < block.size(); ++f) {
      frames_.sample[f] = block.begin + f;
      point().clear(f);
      std::fill_n(code().row(f), code().stride(), T{0});
      screens_[f].forget();
    }
  }

  void wake(int64_t count) {
    awake_.resize(count);
    std::ranges::iota(awake_, 0);
  }

  void record(const PaddedMatrix<T>& rows) {
    for (const int32_t f : awake_) tapes_[f].record(rows.row(f), screens_[f].live_vectors());
  }

  void keep_dense_frames() {
    for (const int32_t f : awake_) {
      if (!deepest().is_sparse() && 4 * point().supports[f].size() > 3 * deepest().atoms())
        frames_.save(f, tapes_[f].keep_frame());
    }
  }

  // Advances the awake samples, and lists in `restless_` those that have not converged.
  void iterate(int64_t k) {
    const Recurrence& recurrence = network_.problem.recurrence;
    for (const int32_t f : awake_) frames_.iteration[f] = k;
    frames_.descend(network_, awake_);
    correlate(network_.threshold(k, 0) / network_.step(k, 0));
    const auto small = static_cast<T>(recurrence.tolerance) * network_.threshold(k, 0);
    restless_.clear();
    for (const int32_t f : awake_) {
      const bool converged = advance(f, k) <= small;
      if (!converged || !recurrence.may_rest_after(k)) restless_.push_back(f);
    }
  }

  // Correlates the excess with layer 1's atoms: only the candidates where the screen holds, else all of them.
  void correlate(T level) {
    const PaddedMatrix<T>& excess = frames_.excess.front();
    stale_.clear();
    for (const int32_t f : awake_) {
      if (screens_[f].holds(deepest(), excess.row(f), level)) {
        deepest().correlate(excess.row(f), screens_[f].candidates(), correlations_.row(f));
      } else {
        stale_.push_back(f);
      }
    }
    deepest().correlate(excess, stale_, correlations_);
    for (const int32_t f : stale_) {
      screens_[f].renew(deepest(), excess.row(f), level, point().values.row(f), code().row(f), correlations_.row(f));
    }
  }

  // x⁺ = S(p − c·correlations) and p = x⁺ + β(x⁺ − x). Returns ‖x⁺ − p‖∞ for the old p.
  T advance(int32_t frame, int64_t k) {
    const Tag<T> tag;
    const Vector<T> low = hn::Set(tag, network_.lower_threshold(k, 0));
    const Vector<T> high = hn::Set(tag, network_.threshold(k, 0));
    const Vector<T> step = hn::Set(tag, network_.step(k, 0));
    const Vector<T> momentum = hn::Set(tag, network_.momentum(k));
    const T* correlations = correlations_.row(frame);
    T* p = point().values.row(frame);
    T* x = code().row(frame);
    Vector<T> moved = hn::Zero(tag);
    point().supports[frame].template fill<T>([&](const auto& add) HWY_ATTR {
      for (const int32_t i : screens_[frame].live_vectors()) {
        const Vector<T> from = hn::Load(tag, p + i);
        const Vector<T> before = hn::Load(tag, x + i);
        const Vector<T> after = shrink(hn::NegMulAdd(step, hn::Load(tag, correlations + i), from), low, high);
        moved = hn::Max(moved, hn::AbsDiff(after, from));
        hn::Store(after, tag, x + i);
        hn::Store(extrapolate(before, after, momentum), tag, p + i);
        add(i, is_nonzero(hn::Or(after, before)));
      }
    });
    return hn::ReduceMax(tag, moved);
  }

  const Network<T>& network_;
  Frames<T> frames_;

  PaddedMatrix<T> correlations_;
  std::vector<Screen<T>> screens_;
  std::vector<Tape<T>> tapes_;
  std::vector<int32_t> awake_;
  std::vector<int32_t> restless_;
  std::vector<int32_t> stale_;
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
