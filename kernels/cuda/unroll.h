/// The whole ML-FISTA unroll in one launch, and its reverse in another. A block takes one sample through every
/// iteration. kernels/unroll_op.h states the recurrence; here e_ℓ = h_(ℓ+1) − u_(ℓ+1), and m_ℓ is what S is applied to.
#pragma once

#include <cmath>
#include <limits>

#include <ds2p/kernels/cuda/products.h>

namespace ds2p::cuda {

inline constexpr int kMostLayers = 16;

/// A tape is [taped iterations, n, width].
template <typename T>
struct UnrollLayer {
  Operand<T> outward;  ///< D
  Operand<T> inward;   ///< Dᵀ
  T step = 0;
  bool one_sided = false;
  int offset = 0;  ///< Where its codes begin, if those of all layers and then the signal lie end to end.

  T* codes = nullptr;       ///< [n, atoms]: u_ℓ from the forward pass, and its gradient, if any, for the reverse.
  T* hidden = nullptr;      ///< The tape of h_ℓ,
  T* excess = nullptr;      ///< of e_ℓ,
  int8_t* signs = nullptr;  ///< and of the signs of u_ℓ.
  T* of_moved = nullptr;    ///< The reverse pass's tape of the gradient of m_ℓ,
  T* of_image = nullptr;    ///< and of that of h_(ℓ+1).

  [[nodiscard]] DS2P_HOST_DEVICE int atoms() const { return outward.inputs; }
  [[nodiscard]] DS2P_HOST_DEVICE int features() const { return outward.outputs; }
  [[nodiscard]] DS2P_HOST_DEVICE int end() const { return offset + atoms(); }
};

template <typename T>
struct Unrolling {
  std::array<UnrollLayer<T>, kMostLayers> layers;
  int depth = 0;
  int widest = 0;
  int64_t samples = 0;
  T* signals = nullptr;           ///< [n, features], and their gradient from the reverse pass.
  const T* thresholds = nullptr;  ///< [iterations, layers]
  const T* momenta = nullptr;     ///< [iterations]
  const T* tolerances = nullptr;  ///< [iterations]: the recurrence's, or 0 where a sample may not rest.
  int32_t* last_taped = nullptr;  ///< [n]: each sample's last iteration. Null if nothing is taped.
  int iterations = 0;
  int first_taped = 0;
  int wake_at = 0;

  [[nodiscard]] int64_t items() const { return samples; }
  [[nodiscard]] static int block_threads() { return Multiplier<T>::kThreads; }
  [[nodiscard]] DS2P_HOST_DEVICE const UnrollLayer<T>& outermost() const { return layers[depth - 1]; }
  [[nodiscard]] DS2P_HOST_DEVICE int total_width() const { return outermost().end() + outermost().features(); }
  [[nodiscard]] DS2P_DEVICE int64_t tape_row(int k, int64_t sample) const {
    return (k - first_taped) * samples + sample;
  }
};

template <typename T>
class UnrollForward {
 public:
  struct Job : Unrolling<T> {
    using Kernel = UnrollForward;
  };
  static constexpr int kThreadLimit = Multiplier<T>::kThreads;

  DS2P_HOST_DEVICE UnrollForward(const Job& job, Arena& arena)
      : job_(job),
        multiply_(arena, job.widest),
        hidden_(arena.take<T>(job.total_width())),
        code_(arena.take<T>(job.layers[0].atoms())),
        signal_(arena.take<T>(job.outermost().features())) {}

  DS2P_DEVICE void operator()(int64_t sample) const {
    const int features = job_.outermost().features();
    for_each(job_.layers[0].atoms(), [&](int j) { hidden_[j] = code_[j] = 0; });
    for_each(features, [&](int j) { signal_[j] = job_.signals[sample * features + j]; });
    barrier();
    for (int k = 0; k < job_.iterations;) {
      const bool taped = job_.last_taped != nullptr && k >= job_.first_taped;
      const int64_t row = taped ? job_.tape_row(k, sample) : -1;
      if (taped && thread() == 0) job_.last_taped[sample] = k;
      go_outward(row);
      k = go_inward(k, sample, row) ? job_.wake_at : k + 1;
    }
  }

 private:
  // `hidden_` gets h_2 … h_L, and then e_L. A `row` of −1 is not taped.
  DS2P_DEVICE void go_outward(int64_t row) const {
    for (int l = 0; l < job_.depth; ++l) {
      const UnrollLayer<T>& layer = job_.layers[l];
      const bool outermost = l + 1 == job_.depth;
      multiply_(hidden_ + layer.offset, layer.outward, [&](int j, T image) {
        if (outermost) image -= signal_[j];
        hidden_[layer.end() + j] = image;
        if (outermost && row >= 0) layer.excess[row * layer.features() + j] = image;
      });
    }
  }

  // Each h_ℓ gives way to e_(ℓ−1), and h_1 to the next p. Returns whether the sample rests.
  [[nodiscard]] DS2P_DEVICE bool go_inward(int k, int64_t sample, int64_t row) const {
    const T momentum = job_.momenta[k];
    const T tolerance = job_.tolerances[k];
    const bool may_be_last = tolerance > 0 || k + 1 == job_.iterations;
    bool still = true;
    for (int l = job_.depth - 1; l >= 0; --l) {
      const UnrollLayer<T>& layer = job_.layers[l];
      const T high = job_.thresholds[k * job_.depth + l];
      const T low = layer.one_sided ? -std::numeric_limits<T>::infinity() : -high;
      multiply_(hidden_ + layer.end(), layer.inward, [&](int j, T correlation) {
        const T before = hidden_[layer.offset + j];
        const T moved = before - layer.step * correlation;
        const T code = moved - std::min(std::max(moved, low), high);
        if (may_be_last) layer.codes[sample * layer.atoms() + j] = code;
        if (row >= 0) record(l, row * layer.atoms() + j, before, code);
        if (l > 0) {
          hidden_[layer.offset + j] = before - code;
          return;
        }
        still = still && std::abs(code - before) <= tolerance * high;
        hidden_[j] = code + momentum * (code - code_[j]);
        code_[j] = code;
      });
    }
    return tolerance > 0 && all_threads(still);
  }

  DS2P_DEVICE void record(int l, int64_t place, T hidden, T code) const {
    job_.layers[l].hidden[place] = hidden;
    job_.layers[l].signs[place] = static_cast<int8_t>(static_cast<int>(code > 0) - static_cast<int>(code < 0));
    if (l > 0) job_.layers[l - 1].excess[place] = hidden - code;
  }

  const Job& job_;
  Multiplier<T> multiply_;
  T* hidden_;
  T* code_;
  T* signal_;
};

/// Leaves the gradients of the dictionaries and the thresholds as sums over its tapes.
template <typename T>
class UnrollReverse {
 public:
  struct Job : Unrolling<T> {
    using Kernel = UnrollReverse;
  };
  static constexpr int kThreadLimit = Multiplier<T>::kThreads;

  DS2P_HOST_DEVICE UnrollReverse(const Job& job, Arena& arena)
      : job_(job),
        multiply_(arena, job.widest),
        of_moved_(arena.take<T>(job.outermost().end())),
        of_hidden_(arena.take<T>(job.total_width())),
        of_code_(arena.take<T>(job.layers[0].atoms())),
        of_signal_(arena.take<T>(job.outermost().features())) {}

  DS2P_DEVICE void operator()(int64_t sample) const {
    const int atoms = job_.layers[0].atoms();
    const int features = job_.outermost().features();
    for_each(atoms, [&](int j) { of_hidden_[j] = of_code_[j] = 0; });
    for_each(features, [&](int j) { of_signal_[j] = 0; });
    const int last = job_.last_taped[sample];
    for (int k = last; k >= job_.first_taped; --k) {
      const int64_t row = job_.tape_row(k, sample);
      const int64_t output = k == last ? sample : -1;
      const T momentum = job_.momenta[k];
      // p = (1 + β)·u_1 − β·x, where x is the u_1 before.
      for_each(atoms, [&](int j) {
        unshrink(0, row, output, j, of_code_[j] + (1 + momentum) * of_hidden_[j]);
        of_code_[j] = -momentum * of_hidden_[j];
      });
      barrier();
      undo_inward(row, output);
      undo_outward(row);
    }
    for_each(features, [&](int j) { job_.signals[sample * features + j] = of_signal_[j]; });
  }

 private:
  // From the gradient of u_ℓ to that of m_ℓ. `output` is the sample if this u_ℓ is the one returned, or else −1.
  DS2P_DEVICE void unshrink(int l, int64_t row, int64_t output, int j, T gradient) const {
    const UnrollLayer<T>& layer = job_.layers[l];
    if (output >= 0 && layer.codes != nullptr) gradient += layer.codes[output * layer.atoms() + j];
    const int64_t place = row * layer.atoms() + j;
    layer.of_moved[place] = of_moved_[layer.offset + j] = layer.signs[place] != 0 ? gradient : 0;
  }

  DS2P_DEVICE void undo_inward(int64_t row, int64_t output) const {
    for (int l = 0; l < job_.depth; ++l) {
      const UnrollLayer<T>& layer = job_.layers[l];
      multiply_(of_moved_ + layer.offset, layer.outward, [&](int j, T image) {
        const T of_target = layer.step * image;
        of_hidden_[layer.end() + j] = -of_target;
        if (l + 1 < job_.depth) {
          unshrink(l + 1, row, output, j, of_target);
          return;
        }
        of_signal_[j] += of_target;
        layer.of_image[row * layer.features() + j] = -of_target;
      });
    }
  }

  DS2P_DEVICE void undo_outward(int64_t row) const {
    for (int l = job_.depth - 1; l >= 0; --l) {
      const UnrollLayer<T>& layer = job_.layers[l];
      multiply_(of_hidden_ + layer.end(), layer.inward, [&](int j, T from_above) {
        T& total = of_hidden_[layer.offset + j];
        total = of_moved_[layer.offset + j] + from_above + (l > 0 ? total : 0);
        if (l > 0) job_.layers[l - 1].of_image[row * layer.atoms() + j] = total;
      });
    }
  }

  const Job& job_;
  Multiplier<T> multiply_;
  T* of_moved_;
  T* of_hidden_;
  T* of_code_;  // What the iteration after owes to x.
  T* of_signal_;
};

}  // namespace ds2p::cuda
