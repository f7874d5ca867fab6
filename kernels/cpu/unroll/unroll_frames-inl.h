/// The part of an ML-ISTA step that lies above layer 1. The forward pass runs it, and the backward pass runs it again
/// from the taped codes: unless those are dense, that costs less than the memory traffic of taping it.
#if defined(DS2P_KERNELS_CPU_UNROLL_FRAMES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_UNROLL_FRAMES_INL_H
#undef DS2P_KERNELS_CPU_UNROLL_FRAMES_INL_H
#else
#define DS2P_KERNELS_CPU_UNROLL_FRAMES_INL_H
#endif

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include <ds2p/kernels/cpu/unroll/unroll.h>
#include <ds2p/kernels/cpu/unroll/unroll_layer-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// A problem with its dictionaries prepared.
template <typename T>
struct Network {
  UnrollProblem<T> problem;
  std::vector<Layer<T>> layers;
  int64_t widest = 0;

  explicit Network(const UnrollProblem<T>& given) : problem(given) {
    for (const auto& dictionary : given.dictionaries) {
      layers.emplace_back(dictionary, given.gram_form && layers.size() + 1 == given.dictionaries.size());
      widest = std::max(widest, dictionary.rows);
    }
  }

  [[nodiscard]] int64_t depth() const { return std::ssize(layers); }
  [[nodiscard]] T step(int64_t iteration, int64_t layer) const { return problem.numbers.steps.row(iteration)[layer]; }
  [[nodiscard]] T momentum(int64_t iteration) const { return *problem.numbers.momenta.row(iteration); }
  [[nodiscard]] T threshold(int64_t iteration, int64_t layer) const {
    return problem.numbers.thresholds.row(iteration)[layer];
  }
  [[nodiscard]] T lower_threshold(int64_t iteration, int64_t layer) const {
    return layer < problem.recurrence.nonnegative_layers ? -std::numeric_limits<T>::infinity()
                                                         : -threshold(iteration, layer);
  }
};

/// The soft threshold: what is left of `values` outside [low, high].
template <typename V>
HWY_INLINE V shrink(V values, V low, V high) {
  return hn::Sub(values, hn::Clamp(values, low, high));
}

/// The next point: p = x⁺ + β·(x⁺ − x).
template <typename V>
HWY_INLINE V extrapolate(V before, V after, V momentum) {
  return hn::MulAdd(momentum, hn::Sub(after, before), after);
}

/// A frame is one iteration of one sample, and is a row of each matrix here. Lists go by layer, the deepest first.
template <typename T>
struct Frames {
  std::vector<SparseRows<T>> hidden;    ///< h_ℓ; the first is the point p.
  std::vector<PaddedMatrix<T>> codes;   ///< u_ℓ; `descend` leaves the first alone.
  std::vector<PaddedMatrix<T>> excess;  ///< h_(ℓ+1) − u_(ℓ+1)
  std::vector<int64_t> sample;
  std::vector<int64_t> iteration;
  SupportUnion scratch;

  Frames(const Network<T>& network, int64_t count) : sample(count), iteration(count), scratch(network.widest) {
    for (const Layer<T>& layer : network.layers) {
      hidden.emplace_back(count, layer.atoms());
      codes.emplace_back(count, layer.atoms());
      excess.emplace_back(count, layer.features());
    }
  }

  /// From the points of the `picked` frames, goes outward to the signals and back in as far as layer 1's excess.
  void descend(const Network<T>& network, Support picked) {
    const int64_t last = network.depth() - 1;
    for (int64_t l = 0; l < last; ++l) {
      SparseRows<T>& next = hidden[l + 1];
      network.layers[l].apply(hidden[l], picked, next.values, scratch);
      for (const int32_t f : picked) next.find_support(f);
    }
    network.layers[last].apply(hidden[last], picked, excess[last], scratch);
    for (const int32_t f : picked) {
      const T* HWY_RESTRICT signal = network.problem.signals.row(sample[f]);
      T* HWY_RESTRICT residual = excess[last].row(f);
      for (int64_t i = 0, count = excess[last].columns(); i < count; ++i) residual[i] -= signal[i];
    }
    for (int64_t l = last; l > 0; --l) {
      if (!network.layers[l].is_gram()) network.layers[l].correlate(excess[l], picked, codes[l]);
      for (const int32_t f : picked) threshold(network, l, f);
    }
  }

  /// Appends to `copy` all that `descend` wrote for a frame.
  void save(int32_t frame, std::vector<T>& copy) {
    for_each_descended(
        [&](PaddedMatrix<T>& rows) { copy.insert(copy.end(), rows.row(frame), rows.row(frame) + rows.columns()); });
  }

  /// Takes the place of `descend`, from what `save` kept.
  void load(int32_t frame, const T* copy) {
    for_each_descended([&](PaddedMatrix<T>& rows) {
      std::copy_n(copy, rows.columns(), rows.row(frame));
      copy += rows.columns();
    });
    for (size_t l = 1; l < hidden.size(); ++l) hidden[l].find_support(frame);
  }

 private:
  template <typename Visit>
  void for_each_descended(const Visit& visit) {
    for (size_t l = 0; l < hidden.size(); ++l) {
      visit(excess[l]);
      if (l == 0) continue;
      visit(hidden[l].values);
      visit(codes[l]);
    }
  }

  // Turns correlations into codes. They are in `codes`, except in Gram form, where the excess already is them.
  void threshold(const Network<T>& network, int64_t layer, int64_t frame) {
    const Tag<T> tag;
    const Vector<T> step = hn::Set(tag, network.step(iteration[frame], layer));
    const Vector<T> low = hn::Set(tag, network.lower_threshold(iteration[frame], layer));
    const Vector<T> high = hn::Set(tag, network.threshold(iteration[frame], layer));
    const T* h = hidden[layer].values.row(frame);
    T* u = codes[layer].row(frame);
    const T* correlations = network.layers[layer].is_gram() ? excess[layer].row(frame) : u;
    T* difference = excess[layer - 1].row(frame);
    for (int64_t i = 0, count = codes[layer].columns(); i < count; i += kLanes<T>) {
      const Vector<T> before = hn::Load(tag, h + i);
      const Vector<T> after = shrink(hn::NegMulAdd(step, hn::Load(tag, correlations + i), before), low, high);
      hn::Store(after, tag, u + i);
      hn::Store(hn::Sub(before, after), tag, difference + i);
    }
  }
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
