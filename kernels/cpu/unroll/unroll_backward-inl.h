/// The exact backward pass of an unroll. With z_ℓ the argument of layer ℓ's threshold, e_ℓ = h_(ℓ+1) − u_(ℓ+1), and a
/// prime for the gradient of the loss, one iteration reverses as
///
///     outward:  push_ℓ = −c_ℓ·u_ℓ′ where u_ℓ ≠ 0;   e_ℓ′ = push_ℓ·D_ℓ;   u_(ℓ+1)′ = −e_ℓ′
///     inward:   h_ℓ′ = e_(ℓ−1)′ − push_ℓ/c_ℓ + h_(ℓ+1)′·D_ℓᵀ
///     D_ℓ′ += push_ℓᵀ·e_ℓ + h_ℓᵀ·h_(ℓ+1)′;   θ_ℓ′ = ⟨sign(u_ℓ), push_ℓ⟩/c_ℓ
///     c_ℓ′ = ⟨push_ℓ, h_ℓ − u_ℓ − θ_ℓ·sign(u_ℓ)⟩/c_ℓ²;   β′ = ⟨p′, x⁺ − x⟩
#if defined(DS2P_KERNELS_CPU_UNROLL_BACKWARD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_UNROLL_BACKWARD_INL_H
#undef DS2P_KERNELS_CPU_UNROLL_BACKWARD_INL_H
#else
#define DS2P_KERNELS_CPU_UNROLL_BACKWARD_INL_H
#endif

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/kernels/cpu/simd/row_sums-inl.h>
#include <ds2p/kernels/cpu/unroll/unroll_frames-inl.h>
#include <ds2p/kernels/cpu/unroll/unroll_tape-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// One block's share of the gradients that sum over samples.
template <typename T>
struct BlockGradients {
  std::vector<std::optional<RowSums<T>>> dictionaries;
  // With a column an iteration, and no rows if they are not wanted.
  PaddedMatrix<T> steps;
  PaddedMatrix<T> thresholds;
  PaddedMatrix<T> momenta;

  explicit BlockGradients(const UnrollGradients<T>& total)
      : steps(total.numbers.steps.columns, total.numbers.steps.rows),
        thresholds(total.numbers.thresholds.columns, total.numbers.thresholds.rows),
        momenta(total.numbers.momenta.columns, total.numbers.momenta.rows) {
    for (const MatrixView<T>& view : total.dictionaries) {
      dictionaries.emplace_back();
      if (view.data != nullptr) dictionaries.back().emplace(view.rows, view.columns);
    }
  }

  void add_to(const UnrollGradients<T>& total) const {
    for (int64_t l = 0; l < std::ssize(dictionaries); ++l) {
      if (const auto& sums = dictionaries[l]) sums->add_to(total.dictionaries[l]);
    }
    add_transposed(steps, total.numbers.steps);
    add_transposed(thresholds, total.numbers.thresholds);
    add_transposed(momenta, total.numbers.momenta);
  }

  static void add_transposed(const PaddedMatrix<T>& part, MatrixView<T> total) {
    for (int64_t k = 0; k < total.rows; ++k) {
      for (int64_t l = 0; l < total.columns; ++l) total.row(k)[l] += part.row(l)[k];
    }
  }
};

/// Going back through a converged unroll, a sample's gradient shrinks geometrically. This tells when all the iterations
/// that remain could no longer change the sums by one rounding.
template <typename T>
struct Fading {
  T recent = 0;  ///< Σ‖push‖₁ over this window.
  T peak = 0;
  bool vanished = false;

  void close_window(int64_t frames, int64_t remaining) {
    peak = std::max(peak, recent);
    // Momentum can carry a gradient past two iterations that show none.
    if (frames > 2) vanished = recent * static_cast<T>(remaining) < std::numeric_limits<T>::epsilon() * peak;
    recent = 0;
  }
};

/// One thread's workspace. It reverses a tile of samples through a window of iterations at a time. A sample's supports
/// barely change within a window, so the dictionaries' gradients become small dense matrix products.
template <typename T>
class BackwardPass {
 public:
  BackwardPass(const Network<T>& network, const std::vector<Tape<T>>& tapes,
               const std::vector<MatrixView<const T>>& code_gradients, int64_t tile, int64_t window, bool of_momenta)
      : network_(network),
        tapes_(tapes),
        code_gradients_(code_gradients),
        window_(window),
        frames_(network, tile * window),
        point_gradient_(tile, network.layers.front().atoms()),
        carried_(tile, network.layers.front().atoms()),
        older_(2, network.layers.front().atoms()),
        moves_(of_momenta ? tile * window : 0, network.layers.front().atoms()),
        of_momenta_(of_momenta),
        windows_(tile),
        live_(tile),
        fading_(tile) {
    for (const Layer<T>& layer : network.layers) {
      push_.emplace_back(tile * window, layer.atoms());
      upper_gradient_.emplace_back(layer.is_gram() ? 0 : tile * window, layer.features());
      returned_.emplace_back(tile * window, layer.atoms());
    }
  }

  /// Reverses the samples from `begin` up to `end`, at most a tile of them.
  void run(int64_t begin, int64_t end, MatrixView<T> signal_gradients, BlockGradients<T>& sums) {
    begin_ = begin;
    int64_t longest = 0;
    for (int64_t slot = 0; slot < std::ssize(windows_); ++slot) {
      windows_[slot].clear();
      if (begin + slot < end) longest = std::max(longest, start(slot));
    }
    for (int64_t stop = longest; stop > 0; stop -= window_) {
      const int64_t first = std::max<int64_t>(stop - window_, 0);
      check_deadline();
      replay(end - begin, first, stop);
      if (all_frames_.empty()) continue;
      for (int64_t t = stop - first - 1; t >= 0; --t) {
        picked_.clear();
        for (const auto& frames : windows_) {
          if (t < std::ssize(frames)) picked_.push_back(frames[t]);
        }
        reverse_outward(signal_gradients, sums);
        reverse_inward();
        if (of_momenta_) add_momentum_gradients(sums.momenta.row(0));
      }
      for (int64_t l = 0; l < network_.depth(); ++l) {
        if (auto& dictionary = sums.dictionaries[l]) add_dictionary_gradient(l, *dictionary);
      }
      for (int64_t slot = 0; slot < end - begin; ++slot) fading_[slot].close_window(std::ssize(windows_[slot]), first);
    }
  }

 private:
  [[nodiscard]] int64_t slot_of(int32_t frame) const { return frames_.sample[frame] - begin_; }
  [[nodiscard]] const Tape<T>& tape_of(int32_t frame) const { return tapes_[frames_.sample[frame]]; }
  [[nodiscard]] int64_t tape_index(int32_t frame) const {
    return frames_.iteration[frame] - network_.problem.recurrence.first_differentiated;
  }

  // h_(ℓ+1)′. In Gram form nothing lies between it and the push.
  [[nodiscard]] const PaddedMatrix<T>& upper_gradient(int64_t l) const {
    return network_.layers[l].is_gram() ? push_[l].values : upper_gradient_[l];
  }

  // Returns the length of the sample's tape.
  int64_t start(int64_t slot) {
    const MatrixView<const T>& given = code_gradients_.front();
    fading_[slot] = {};
    std::fill_n(point_gradient_.row(slot), point_gradient_.columns(), T{0});
    std::fill_n(carried_.row(slot), carried_.columns(), T{0});
    if (given.data != nullptr) std::copy_n(given.row(begin_ + slot), given.columns, carried_.row(slot));
    return tapes_[begin_ + slot].iterations();
  }

  // Rebuilds the frames of the tape's iterations from `first` up to `stop`.
  void replay(int64_t samples, int64_t first, int64_t stop) {
    all_frames_.clear();
    picked_.clear();
    for (int64_t slot = 0; slot < samples; ++slot) {
      const Tape<T>& tape = tapes_[begin_ + slot];
      const int64_t end = fading_[slot].vanished ? first : std::min(stop, tape.iterations());
      windows_[slot].clear();
      if (first < end) tape.find_live_vectors(first, end + 2, live_[slot]);
      for (int64_t index = first; index < end; ++index) {
        const auto f = static_cast<int32_t>(slot * window_ + index - first);
        frames_.sample[f] = begin_ + slot;
        frames_.iteration[f] = network_.problem.recurrence.first_differentiated + index;
        restore(f, index == first);
        windows_[slot].push_back(f);
        all_frames_.push_back(f);
        if (const T* kept = tape.kept_frame(index)) {
          frames_.load(f, kept);
        } else {
          picked_.push_back(f);
        }
      }
    }
    frames_.descend(network_, picked_);
  }

  // Layer 1's point and codes. A sample's frames come in order, and `recent_` carries its last two codes along.
  void restore(int32_t frame, bool opens) {
    const Tag<T> tag;
    const int64_t index = tape_index(frame);
    const Support live = live_[slot_of(frame)];
    const Tape<T>& tape = tape_of(frame);
    if (opens) {
      tape.read(index, live, older_.row(0));
      tape.read(index + 1, live, older_.row(1));
      recent_ = {older_.row(0), older_.row(1)};
    }
    const T* earlier = recent_.first;
    const T* later = recent_.second;
    SparseRows<T>& points = frames_.hidden.front();
    points.clear(frame);
    T* point = points.values.row(frame);
    const Vector<T> momentum = hn::Set(tag, index > 0 ? network_.momentum(frames_.iteration[frame] - 1) : 0);
    points.supports[frame].template fill<T>([&](const auto& add) HWY_ATTR {
      for (const int32_t i : live) {
        const Vector<T> before = hn::Load(tag, earlier + i);
        const Vector<T> after = hn::Load(tag, later + i);
        hn::Store(index > 0 ? extrapolate(before, after, momentum) : before, tag, point + i);
        add(i, is_nonzero(hn::Or(before, after)));
      }
    });
    if (of_momenta_) {
      for (const int32_t i : live)
        hn::Store(hn::Sub(hn::Load(tag, later + i), hn::Load(tag, earlier + i)), tag, moves_.row(frame) + i);
    }
    tape.read(index + 2, live, frames_.codes.front().row(frame));
    recent_ = {later, frames_.codes.front().row(frame)};
  }

  void reverse_outward(MatrixView<T> signal_gradients, BlockGradients<T>& sums) {
    for (int64_t l = 0; l < network_.depth(); ++l) {
      for (const int32_t f : picked_) {
        const T signed_sum = l == 0 ? push_deepest(f) : push_upper(l, f);
        const int64_t k = frames_.iteration[f];
        const T step = network_.step(k, l);
        sums.thresholds.row(l)[k] += signed_sum / step;
        if (sums.steps.columns() > 0)
          sums.steps.row(l)[k] += (push_along_change(l, f) - network_.threshold(k, l) * signed_sum) / (step * step);
      }
      const Layer<T>& layer = network_.layers[l];
      if (!layer.is_gram()) layer.apply(push_[l], picked_, upper_gradient_[l], frames_.scratch);
    }
    for (const int32_t f : picked_) {
      const T* HWY_RESTRICT last = upper_gradient(network_.depth() - 1).row(f);
      T* HWY_RESTRICT total = signal_gradients.row(frames_.sample[f]);
      for (int64_t i = 0; i < signal_gradients.columns; ++i) total[i] -= last[i];
    }
  }

  // ⟨push, h − u⟩
  [[nodiscard]] T push_along_change(int64_t l, int32_t frame) const {
    const Tag<T> tag;
    Vector<T> sum = hn::Zero(tag);
    const auto add = [&](int64_t i) HWY_ATTR {
      const Vector<T> change = hn::Sub(hn::Load(tag, frames_.hidden[l].values.row(frame) + i),
                                       hn::Load(tag, frames_.codes[l].row(frame) + i));
      sum = hn::MulAdd(hn::Load(tag, push_[l].values.row(frame) + i), change, sum);
    };
    if (l == 0) {
      for (const int32_t i : live_[slot_of(frame)]) add(i);
    } else {
      for (int64_t i = 0; i < network_.layers[l].atoms(); i += kLanes<T>) add(i);
    }
    return hn::ReduceSum(tag, sum);
  }

  // A frame's point came from the iteration before. The first on the tape is a constant.
  void add_momentum_gradients(T* by_iteration) const {
    const Tag<T> tag;
    for (const int32_t f : picked_) {
      if (tape_index(f) == 0) continue;
      Vector<T> sum = hn::Zero(tag);
      for (const int32_t i : live_[slot_of(f)])
        sum = hn::MulAdd(hn::Load(tag, point_gradient_.row(slot_of(f)) + i), hn::Load(tag, moves_.row(f) + i), sum);
      by_iteration[frames_.iteration[f] - 1] += hn::ReduceSum(tag, sum);
    }
  }

  // Lets a gradient through layer ℓ's threshold. `visit(pass)` calls `pass(i, −u′)` for each vector that may be active.
  // Returns ⟨sign(u), push⟩.
  template <typename Visit>
  HWY_INLINE T push_through(int64_t l, int32_t frame, const Visit& visit) {
    const Tag<T> tag;
    const Vector<T> step = hn::Set(tag, network_.step(frames_.iteration[frame], l));
    const T* codes = frames_.codes[l].row(frame);
    T* pushed = push_[l].values.row(frame);
    Vector<T> signed_sum = hn::Zero(tag);
    Vector<T> size = hn::Zero(tag);
    push_[l].supports[frame].template fill<T>([&](const auto& add) HWY_ATTR {
      visit([&](int64_t i, Vector<T> negated) HWY_ATTR {
        const Vector<T> code = hn::Load(tag, codes + i);
        const Vector<T> push = hn::IfThenElseZero(is_nonzero(code), hn::Mul(step, negated));
        hn::Store(push, tag, pushed + i);
        signed_sum = hn::Add(signed_sum, hn::Xor(push, hn::And(code, hn::SignBit(tag))));
        size = hn::Add(size, hn::Abs(push));
        add(i, is_nonzero(push));
      });
    });
    fading_[slot_of(frame)].recent += hn::ReduceSum(tag, size);
    return hn::ReduceSum(tag, signed_sum);
  }

  // Undoes the momentum p = (1 + β)x⁺ − βx first. Entries off the point's support may be stale, but the threshold
  // stops those.
  T push_deepest(int32_t frame) {
    const Tag<T> tag;
    const T momentum = network_.momentum(frames_.iteration[frame]);
    const T* from_point = point_gradient_.row(slot_of(frame));
    T* carried = carried_.row(slot_of(frame));
    push_.front().clear(frame);
    return push_through(0, frame, [&](const auto& pass) HWY_ATTR {
      for (const int32_t i : Support(live_[slot_of(frame)])) {
        const Vector<T> gradient = hn::Load(tag, from_point + i);
        pass(i, hn::NegMulSub(hn::Set(tag, 1 + momentum), gradient, hn::Load(tag, carried + i)));
        hn::Store(hn::Mul(hn::Set(tag, -momentum), gradient), tag, carried + i);
      }
    });
  }

  T push_upper(int64_t l, int32_t frame) {
    const Tag<T> tag;
    const int64_t atoms = network_.layers[l].atoms();
    const bool is_output = code_gradients_[l].data != nullptr && tape_index(frame) + 1 == tape_of(frame).iterations();
    const T* given = is_output ? code_gradients_[l].row(frames_.sample[frame]) : nullptr;
    const T* from_below = upper_gradient_[l - 1].row(frame);
    return push_through(l, frame, [&](const auto& pass) HWY_ATTR {
      for (int64_t i = 0; i < atoms; i += kLanes<T>) {
        const Vector<T> negated = hn::Load(tag, from_below + i);
        pass(i, is_output ? hn::Sub(negated, hn::LoadN(tag, given + i, atoms - i)) : negated);
      }
    });
  }

  void reverse_inward() {
    const Tag<T> tag;
    for (int64_t l = network_.depth() - 1; l >= 0; --l) {
      return_through(l);
      for (const int32_t f : picked_) {
        const Vector<T> inverse_step = hn::Set(tag, 1 / network_.step(frames_.iteration[f], l));
        const T* returned = returned_[l].row(f);
        const T* pushed = push_[l].values.row(f);
        const auto own_part = [&](int64_t i) HWY_ATTR {
          return hn::NegMulAdd(inverse_step, hn::Load(tag, pushed + i), hn::Load(tag, returned + i));
        };
        if (l == 0) {
          T* total = point_gradient_.row(slot_of(f));
          for (const int32_t i : Support(live_[slot_of(f)])) hn::Store(own_part(i), tag, total + i);
        } else {
          T* total = upper_gradient_[l - 1].row(f);
          for (int64_t i = 0, count = returned_[l].columns(); i < count; i += kLanes<T>) {
            hn::Store(hn::Add(hn::Load(tag, total + i), own_part(i)), tag, total + i);
          }
        }
      }
    }
  }

  // returned_ℓ = h_(ℓ+1)′·D_ℓᵀ. Layer 1 needs it only on the point's atoms.
  void return_through(int64_t l) {
    const Layer<T>& layer = network_.layers[l];
    if (layer.is_gram()) {
      layer.apply(push_[l], picked_, returned_[l], frames_.scratch);
      return;
    }
    in_full_.clear();
    for (const int32_t f : picked_) {
      const IndexList& needed = frames_.hidden[l].supports[f];
      if (l == 0 && layer.prefers_chosen(needed.size())) {
        layer.correlate(upper_gradient_[l].row(f), needed.view(), returned_[l].row(f));
      } else {
        in_full_.push_back(f);
      }
    }
    layer.correlate(upper_gradient_[l], in_full_, returned_[l]);
  }

  void add_dictionary_gradient(int64_t l, RowSums<T>& sums) {
    add_products(frames_.hidden[l], upper_gradient(l), sums);
    if (!network_.layers[l].is_gram()) add_products(push_[l], frames_.excess[l], sums);
  }

  // As one deep product where that costs less than one for each sample. A product's rows each cost its depth, plus
  // loading and storing the sums.
  void add_products(const SparseRows<T>& left, const PaddedMatrix<T>& right, RowSums<T>& sums) {
    constexpr int64_t kOverhead = 4;
    if (total_support(left, all_frames_) * (window_ + kOverhead) >
        std::ssize(all_frames_) * left.values.columns() * window_) {
      sums.add_product(left.values, frames_.scratch.of(left, all_frames_), right, all_frames_);
      return;
    }
    for (const auto& frames : windows_) {
      if (!frames.empty()) sums.add_product(left.values, frames_.scratch.of(left, frames), right, frames);
    }
  }

  const Network<T>& network_;
  const std::vector<Tape<T>>& tapes_;
  const std::vector<MatrixView<const T>>& code_gradients_;
  int64_t window_;
  int64_t begin_ = 0;

  // By layer, with a row a frame.
  Frames<T> frames_;
  std::vector<SparseRows<T>> push_;
  std::vector<PaddedMatrix<T>> upper_gradient_;  // e_ℓ′ on the way out, h_(ℓ+1)′ on the way in.
  std::vector<PaddedMatrix<T>> returned_;

  // With a row a sample.
  PaddedMatrix<T> point_gradient_;  // p′ of the iteration after.
  PaddedMatrix<T> carried_;         // The rest of x′.

  PaddedMatrix<T> older_;  // The two codes before a window.
  PaddedMatrix<T> moves_;  // For each frame, the x⁺ − x that its point was extrapolated along.
  bool of_momenta_;
  std::pair<const T*, const T*> recent_;

  // Lists of frames.
  std::vector<std::vector<int32_t>> windows_;
  std::vector<int32_t> all_frames_;
  std::vector<int32_t> picked_;
  std::vector<int32_t> in_full_;

  // For each sample, the vectors of layer 1 that are not zero throughout the window. The others are never touched.
  std::vector<std::vector<int32_t>> live_;
  std::vector<Fading<T>> fading_;
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
