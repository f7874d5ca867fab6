/// The exact backward pass of an unroll. With z_ℓ the argument of layer ℓ's threshold, e_ℓ = h_(ℓ+1) − u_(ℓ+1), and a
/// prime for the gradient of the loss, one iteration reverses as
///
///     outward:  push_ℓ = −c_ℓ·u_ℓ′ where u_ℓ ≠ 0;   e_ℓ′ = push_ℓ·D_ℓ;   u_(ℓ+1)′ = −e_ℓ′
///     inward:   h_ℓ′ = e_(ℓ−1)′ − push_ℓ/c_ℓ + h_(ℓ+1)′·D_ℓᵀ
///     D_ℓ′ += push_ℓᵀ·e_ℓ + h_ℓᵀ·h_(ℓ+1)′;   θ_ℓ′ = ⟨sign(u_ℓ), push_ℓ⟩/c_ℓ
#if defined(DS2P_KERNELS_CPU_UNROLL_BACKWARD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_UNROLL_BACKWARD_INL_H
#undef DS2P_KERNELS_CPU_UNROLL_BACKWARD_INL_H
#else
#define DS2P_KERNELS_CPU_UNROLL_BACKWARD_INL_H
#endif

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include <ds2p/kernels/cpu/row_sums-inl.h>
#include <ds2p/kernels/cpu/unroll_frames-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::cpu::HWY_NAMESPACE {

/// One block's share of the gradients that sum over samples.
template <typename T>
struct BlockGradients {
  std::vector<std::optional<RowSums<T>>> dictionaries;
  PaddedMatrix<T> thresholds;

  explicit BlockGradients(const UnrollGradients<T>& total)
      : thresholds(total.thresholds.columns, total.thresholds.rows) {
    for (const MatrixView<T>& view : total.dictionaries) {
      dictionaries.emplace_back();
      if (view.data != nullptr) dictionaries.back().emplace(view.rows, view.columns);
    }
  }

  void add_to(const UnrollGradients<T>& total) const {
    for (int64_t l = 0; l < std::ssize(dictionaries); ++l) {
      if (const auto& sums = dictionaries[l]) sums->add_to(total.dictionaries[l]);
      for (int64_t k = 0; k < thresholds.columns(); ++k) total.thresholds.row(k)[l] += thresholds.row(l)[k];
    }
  }
};

/// One thread's workspace. It reverses a tile of samples through a window of iterations at a time. A sample's supports
/// barely change within a window, so the dictionaries' gradients become small dense matrix products.
template <typename T>
class BackwardPass {
 public:
  BackwardPass(const Network<T>& network, const std::vector<Tape<T>>& tapes,
               const std::vector<MatrixView<const T>>& code_gradients, int64_t tile, int64_t window)
      : network_(network),
        tapes_(tapes),
        code_gradients_(code_gradients),
        window_(window),
        frames_(network, tile * window),
        point_gradient_(tile, network.layers.front().atoms()),
        carried_(tile, network.layers.front().atoms()),
        windows_(tile) {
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
      replay(end - begin, first, stop);
      for (int64_t t = stop - first - 1; t >= 0; --t) {
        picked_.clear();
        for (const auto& frames : windows_) {
          if (t < std::ssize(frames)) picked_.push_back(frames[t]);
        }
        reverse_outward(signal_gradients, sums.thresholds);
        reverse_inward();
      }
      for (int64_t l = 0; l < network_.depth(); ++l) {
        if (auto& dictionary = sums.dictionaries[l]) add_dictionary_gradient(l, *dictionary);
      }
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
    std::fill_n(point_gradient_.row(slot), point_gradient_.columns(), T{0});
    std::fill_n(carried_.row(slot), carried_.columns(), T{0});
    if (given.data != nullptr) std::copy_n(given.row(begin_ + slot), given.columns, carried_.row(slot));
    return tapes_[begin_ + slot].iterations();
  }

  // Rebuilds the frames of the tape's iterations from `first` up to `stop`.
  void replay(int64_t samples, int64_t first, int64_t stop) {
    SparseRows<T>& points = frames_.hidden.front();
    all_frames_.clear();
    for (int64_t slot = 0; slot < samples; ++slot) {
      const Tape<T>& tape = tapes_[begin_ + slot];
      windows_[slot].clear();
      for (int64_t index = first; index < std::min(stop, tape.iterations()); ++index) {
        const auto f = static_cast<int32_t>(slot * window_ + index - first);
        const auto point = tape.point(index);
        frames_.sample[f] = begin_ + slot;
        frames_.iteration[f] = network_.problem.recurrence.first_differentiated + index;
        points.clear(f);
        points.supports[f].assign(point.atoms);
        T* row = points.values.row(f);
        for (size_t j = 0; j < point.atoms.size(); ++j) row[point.atoms[j]] = point.values[j];
        windows_[slot].push_back(f);
        all_frames_.push_back(f);
      }
    }
    frames_.descend(network_, all_frames_);
  }

  void reverse_outward(MatrixView<T> signal_gradients, PaddedMatrix<T>& threshold_gradients) {
    for (int64_t l = 0; l < network_.depth(); ++l) {
      for (const int32_t f : picked_) {
        const T signed_sum = l == 0 ? push_deepest(f) : push_upper(l, f);
        threshold_gradients.row(l)[frames_.iteration[f]] += signed_sum / network_.step(l);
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

  // Undoes the momentum p = (1 + β)x⁺ − βx and layer 1's threshold. Returns ⟨sign(u), push⟩.
  // Only the taped atoms are updated: what is stale elsewhere is rewritten before a threshold lets it through.
  T push_deepest(int32_t frame) {
    const auto point = tape_of(frame).point(tape_index(frame) + 1);
    const T momentum = network_.momentum(frames_.iteration[frame]);
    const T step = network_.step(0);
    SparseRows<T>& push = push_.front();
    push.clear(frame);
    push.supports[frame].assign(point.atoms);
    T* HWY_RESTRICT pushed = push.values.row(frame);
    const T* HWY_RESTRICT from_point = point_gradient_.row(slot_of(frame));
    T* HWY_RESTRICT carried = carried_.row(slot_of(frame));
    T signed_sum = 0;
    for (size_t j = 0; j < point.atoms.size(); ++j) {
      const int32_t i = point.atoms[j];
      const T sign = point.signs[j];
      const T signed_push = -step * sign * (carried[i] + (1 + momentum) * from_point[i]);
      carried[i] = -momentum * from_point[i];
      pushed[i] = sign * signed_push;
      signed_sum += signed_push;
    }
    return signed_sum;
  }

  // Undoes the threshold of a layer above the first. Returns ⟨sign(u), push⟩.
  T push_upper(int64_t l, int32_t frame) {
    const Tag<T> tag;
    const int64_t atoms = network_.layers[l].atoms();
    const Vector<T> step = hn::Set(tag, network_.step(l));
    const bool is_output = code_gradients_[l].data != nullptr && tape_index(frame) + 1 == tape_of(frame).iterations();
    const T* given = is_output ? code_gradients_[l].row(frames_.sample[frame]) : nullptr;
    const T* codes = frames_.codes[l].row(frame);
    const T* from_below = upper_gradient_[l - 1].row(frame);
    T* pushed = push_[l].values.row(frame);
    Vector<T> signed_sum = hn::Zero(tag);
    push_[l].supports[frame].template fill<T>([&](const auto& add) HWY_ATTR {
      for (int64_t i = 0; i < atoms; i += kLanes<T>) {
        Vector<T> negated = hn::Load(tag, from_below + i);
        if (is_output) negated = hn::Sub(negated, hn::LoadN(tag, given + i, atoms - i));
        const Vector<T> code = hn::Load(tag, codes + i);
        const Vector<T> push = hn::IfThenElseZero(is_nonzero(code), hn::Mul(step, negated));
        hn::Store(push, tag, pushed + i);
        signed_sum = hn::Add(signed_sum, hn::Xor(push, hn::And(code, hn::SignBit(tag))));
        add(i, is_nonzero(push));
      }
    });
    return hn::ReduceSum(tag, signed_sum);
  }

  void reverse_inward() {
    for (int64_t l = network_.depth() - 1; l >= 0; --l) {
      return_through(l);
      const T inverse_step = 1 / network_.step(l);
      for (const int32_t f : picked_) {
        const T* HWY_RESTRICT returned = returned_[l].row(f);
        const T* HWY_RESTRICT pushed = push_[l].values.row(f);
        if (l == 0) {
          T* HWY_RESTRICT total = point_gradient_.row(slot_of(f));
          for (const int32_t i : frames_.hidden[0].supports[f].view())
            total[i] = returned[i] - inverse_step * pushed[i];
        } else {
          T* HWY_RESTRICT total = upper_gradient_[l - 1].row(f);
          for (int64_t i = 0, count = returned_[l].columns(); i < count; ++i) {
            total[i] += returned[i] - inverse_step * pushed[i];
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

  // Sample by sample where the supports differ, and as one deeper product where they cover most atoms anyway.
  void add_products(const SparseRows<T>& left, const PaddedMatrix<T>& right, RowSums<T>& sums) {
    if (3 * total_support(left, all_frames_) >
        2 * std::ssize(all_frames_) * left.values.columns() * window_ / (window_ + 4)) {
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

  // Lists of frames.
  std::vector<std::vector<int32_t>> windows_;
  std::vector<int32_t> all_frames_;
  std::vector<int32_t> picked_;
  std::vector<int32_t> in_full_;
};

}  // namespace ds2p::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
