/// What the backward pass needs of the forward one.
#if defined(DS2P_KERNELS_CPU_UNROLL_TAPE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS2P_KERNELS_CPU_UNROLL_TAPE_INL_H
#undef DS2P_KERNELS_CPU_UNROLL_TAPE_INL_H
#else
#define DS2P_KERNELS_CPU_UNROLL_TAPE_INL_H
#endif

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <vector>

#include <ds2p/core/runtime/parallel.h>
#include <ds2p/kernels/cpu/simd/sparse_rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {

/// A sequence of sparse rows, each kept as one bit an atom and the values of the active atoms.
/// For one sample it holds the point p and the codes x before the first differentiated iteration, then x after each.
template <typename T>
class Tape {
 public:
  explicit Tape(int64_t atoms = 0) : words_per_row_(ceil_div(atoms, kWordBits)) {}

  [[nodiscard]] int64_t iterations() const { return std::ssize(offsets_) - 3; }
  [[nodiscard]] int64_t entries() const { return offsets_.back(); }

  /// Writes a row to the `live` vectors of `output`, which must cover its non-zeros.
  void read(int64_t row, Support live, T* output) const {
    for (const int32_t first : live) hn::Store(hn::Zero(Tag<T>{}), Tag<T>{}, output + first);
    const T* value = values_.data() + offsets_[row];
    for (int64_t word = 0; word < words_per_row_; ++word) {
      for (uint64_t bits = words_[row * words_per_row_ + word]; bits != 0; bits &= bits - 1) {
        output[word * kWordBits + std::countr_zero(bits)] = *value++;
      }
    }
  }

  /// The first position of each vector that holds a non-zero in some row from `begin` up to `end`.
  void find_live_vectors(int64_t begin, int64_t end, std::vector<int32_t>& live) const {
    live.clear();
    for (int64_t word = 0; word < words_per_row_; ++word) {
      uint64_t bits = 0;
      for (int64_t row = begin; row < end; ++row) bits |= words_[row * words_per_row_ + word];
      for (int64_t first = word * kWordBits; bits != 0; first += kLanes<T>, bits >>= kVectorBits) {
        if ((bits & ((uint64_t{1} << kVectorBits) - 1)) != 0) live.push_back(static_cast<int32_t>(first));
      }
    }
  }

  /// Appends `row`, which is zero outside the `live` vectors.
  void record(const T* row, Support live) {
    const Tag<T> tag;
    words_.resize(words_.size() + words_per_row_);
    // A store of a whole vector may run past the last value.
    const size_t needed = entries() + (live.size() + 1) * kLanes<T>;
    if (values_.size() < needed) values_.resize(2 * needed);
    uint64_t* words = &words_[words_.size() - words_per_row_];
    T* end = &values_[entries()];
    for (const int32_t first : live) {
      const Vector<T> vector = hn::Load(tag, row + first);
      words[first / kWordBits] |= hn::BitsFromMask(tag, is_nonzero(vector)) << static_cast<uint64_t>(first % kWordBits);
      end += hn::CompressStore(vector, is_nonzero(vector), tag, end);
    }
    offsets_.push_back(end - values_.data());
  }

  /// Where to keep the upper layers of the iteration that is about to be recorded, so that it need not be replayed.
  [[nodiscard]] std::vector<T>& keep_frame() { return frames_[iterations()]; }

  /// What was kept of an iteration, or null.
  [[nodiscard]] const T* kept_frame(int64_t iteration) const {
    const auto found = frames_.find(iteration);
    return found == frames_.end() ? nullptr : found->second.data();
  }

  /// Returns the rows with no spare capacity, and keeps that for the next sample.
  Tape take() {
    Tape tape;
    tape.words_per_row_ = words_per_row_;
    tape.offsets_ = offsets_;
    tape.words_ = words_;
    tape.values_.assign(values_.begin(), values_.begin() + entries());
    tape.frames_.swap(frames_);
    offsets_.resize(1);
    words_.clear();
    return tape;
  }

 private:
  static constexpr int64_t kWordBits = 64;
  static constexpr uint64_t kVectorBits = kLanes<T>;

  int64_t words_per_row_;
  std::vector<int64_t> offsets_{0};
  std::vector<uint64_t> words_;
  std::vector<T> values_;
  std::map<int64_t, std::vector<T>> frames_;
};

}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
