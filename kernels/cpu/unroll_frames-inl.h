/// The part of an ML-ISTA step that lies above layer 1. The forward pass runs it, and the backward pass runs it again
/// from the taped points, which costs less than the memory traffic of taping it.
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

#include <ds2p/kernels/cpu/unroll.h>
#include <ds2p/kernels/cpu/unroll_layer-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::cpu::HWY_NAMESPACE {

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
  [[nodiscard]] T step(int64_t layer) const { return static_cast<T>(problem.recurrence.steps[layer]); }
  [[nodiscard]] T momentum(int64_t iteration) const { return static_cast<T>(problem.recurrence.momenta[iteration]); }
  [[nodiscard]] T threshold(int64_t iteration, int64_t layer) const { return problem.thresholds.row(iteration)[layer]; }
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
      codes.emplace_back(hidden.size() > 1 ? count : 0, layer.atoms());
      excess.emplace_back(count, layer.features());
    }
  }

  /// From the points of the `picked` frames, goes outward to the signals and back in as far as layer 1's excess.
  void descend(const Network<T>& network, Support picked) {
    const int64_t last = network.depth() - 1;
    for (int64_t l = 0; l < last; ++l) {
      SparseRows<T>& next = hidden[l + 1];
      network.layers[l].apply(hidden[l], picked, next.values, scratch);
      for (const int32_t f : picked) next.supports[f].find_nonzeros(next.values.row(f), next.values.columns());
    }
    network.layers[last].apply(hidden[last], picked, excess[last], scratch);
    for (const int32_t f : picked) {
      const T* HWY_RESTRICT signal = network.problem.signals.row(sample[f]);
      T* HWY_RESTRICT residual = excess[last].row(f);
      for (int64_t i = 0, count = excess[last].columns(); i < count; ++i) residual[i] -= signal[i];
    }
    for (int64_t l = last; l > 0; --l) {
      network.layers[l].correlate(excess[l], picked, codes[l]);
      for (const int32_t f : picked) threshold(network, l, f);
    }
  }

 private:
  // Turns the correlations that `codes` holds into the codes.
  void threshold(const Network<T>& network, int64_t layer, int64_t frame) {
    const Tag<T> tag;
    const Vector<T> step = hn::Set(tag, network.step(layer));
    const Vector<T> low = hn::Set(tag, network.lower_threshold(iteration[frame], layer));
    const Vector<T> high = hn::Set(tag, network.threshold(iteration[frame], layer));
    const T* h = hidden[layer].values.row(frame);
    T* u = codes[layer].row(frame);
    T* difference = excess[layer - 1].row(frame);
    for (int64_t i = 0, count = codes[layer].columns(); i < count; i += kLanes<T>) {
      const Vector<T> before = hn::Load(tag, h + i);
      const Vector<T> after = shrink(hn::NegMulAdd(step, hn::Load(tag, u + i), before), low, high);
      hn::Store(after, tag, u + i);
      hn::Store(hn::Sub(before, after), tag, difference + i);
    }
  }
};

/// What the backward pass needs of one sample: the point p before each differentiated iteration and after the last.
/// Each is kept on the atoms that are active in either of the two codes it was made from.
template <typename T>
class Tape {
 public:
  struct Point {
    Support atoms;
    const T* values;
    const int8_t* signs;  ///< Of the later code.
  };

  [[nodiscard]] int64_t iterations() const { return std::ssize(offsets_) - 2; }

  [[nodiscard]] Point point(int64_t index) const {
    const int64_t first = offsets_[index];
    return {
        {atoms_.data() + first, atoms_.data() + offsets_[index + 1]}, values_.data() + first, signs_.data() + first};
  }

  void record(Support atoms, const T* point, const T* code) {
    const int64_t first = offsets_.back();
    offsets_.push_back(first + std::ssize(atoms));
    atoms_.insert(atoms_.end(), atoms.begin(), atoms.end());
    values_.resize(atoms_.size());
    signs_.resize(atoms_.size());
    T* HWY_RESTRICT values = values_.data() + first;
    int8_t* HWY_RESTRICT signs = signs_.data() + first;
    for (size_t j = 0; j < atoms.size(); ++j) {
      values[j] = point[atoms[j]];
      signs[j] = static_cast<int8_t>(static_cast<int>(code[atoms[j]] > 0) - static_cast<int>(code[atoms[j]] < 0));
    }
  }

  void clear() {
    offsets_.resize(1);
    atoms_.clear();
    values_.clear();
    signs_.clear();
  }

 private:
  std::vector<int64_t> offsets_{0};
  std::vector<int32_t> atoms_;
  std::vector<T> values_;
  std::vector<int8_t> signs_;
};

}  // namespace ds2p::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
