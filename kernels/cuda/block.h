/// What the threads of one CUDA block do together. Without nvcc, a block is one thread in a warp of one lane, so the
/// kernels are also plain C++, which the tests run on a mock device.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define DS2P_DEVICE __device__ __forceinline__
#define DS2P_HOST_DEVICE __host__ __device__
#define DS2P_SHARED __shared__
#define DS2P_UNROLL _Pragma("unroll 8")
#else
#define DS2P_DEVICE inline
#define DS2P_HOST_DEVICE
#define DS2P_SHARED
#define DS2P_UNROLL
#endif

namespace ds2p::cuda {

inline constexpr int kWarpThreads = 32;
inline constexpr int kMostThreads = 1024;

#ifdef __CUDACC__
inline constexpr int kLanes = kWarpThreads;
DS2P_DEVICE int thread() { return static_cast<int>(threadIdx.x); }
DS2P_DEVICE int threads() { return static_cast<int>(blockDim.x); }
DS2P_DEVICE void barrier() { __syncthreads(); }
/// A barrier that says whether `holds` in every thread.
DS2P_DEVICE bool all_threads(bool holds) { return __syncthreads_and(holds) != 0; }
/// A bit for each lane of the warp.
DS2P_DEVICE uint32_t votes(bool yes) { return __ballot_sync(~0U, yes); }
DS2P_DEVICE int count_of(uint32_t bits) { return __popc(bits); }
/// The `word` of the lane whose number differs from this one's by the bits `flip`.
DS2P_DEVICE int32_t swapped(int32_t word, int flip) { return __shfl_xor_sync(~0U, word, flip); }
#else
inline constexpr int kLanes = 1;
inline int thread() { return 0; }
inline int threads() { return 1; }
inline void barrier() {}
inline bool all_threads(bool holds) { return holds; }
inline uint32_t votes(bool yes) { return yes ? 1 : 0; }
inline int count_of(uint32_t bits) { return static_cast<int>(bits); }
inline int32_t swapped(int32_t word, int /*flip*/) { return word; }
#endif

DS2P_DEVICE int lane() { return thread() % kLanes; }
DS2P_DEVICE int warp() { return thread() / kLanes; }
DS2P_DEVICE int warps() { return threads() / kLanes; }

/// Shares out `body(i)` for i below `count`. The same i always goes to the same thread.
template <typename Body>
DS2P_DEVICE void for_each(int count, const Body& body) {
  for (int i = thread(); i < count; i += threads()) body(i);
}

/// Every lane gets the same bits, as long as `combine` is commutative.
template <typename T, typename Combine>
DS2P_DEVICE T over_warp(T value, const Combine& combine) {
  for (int flip = kLanes / 2; flip > 0; flip /= 2) {
    std::array<int32_t, sizeof(T) / sizeof(int32_t)> words{};
    memcpy(words.data(), &value, sizeof(T));
    for (int32_t& word : words) word = swapped(word, flip);
    T other;
    memcpy(&other, words.data(), sizeof(T));
    value = combine(value, other);
  }
  return value;
}

/// The same over the block, and a barrier. `T{}` must be neutral.
template <typename T, typename Combine>
DS2P_DEVICE T over_block(T value, const Combine& combine) {
  DS2P_SHARED std::array<T, kLanes> of_warps;
  value = over_warp(value, combine);
  if (lane() == 0) of_warps[warp()] = value;
  barrier();
  value = over_warp(lane() < warps() ? of_warps[lane()] : T{}, combine);
  barrier();
  return value;
}

struct Plus {
  template <typename T>
  DS2P_DEVICE T operator()(T left, T right) const {
    return left + right;
  }
};

/// Σ term(i) for i below `count`, by one warp.
template <typename Term>
DS2P_DEVICE double warp_sum(int count, const Term& term) {
  double sum = 0;
  DS2P_UNROLL
  for (int i = lane(); i < count; i += kLanes) sum += term(i);
  return over_warp(sum, Plus{});
}

/// The values of the widest load.
inline constexpr size_t kPackBytes = 16;
template <typename T>
inline constexpr int kPacked = kPackBytes / sizeof(T);
template <typename T>
struct alignas(kPackBytes) Pack {
  std::array<T, kPacked<T>> values;

  DS2P_DEVICE void add(T weight, const Pack other) {
    for (int i = 0; i < kPacked<T>; ++i) values[i] += weight * other.values[i];
  }
};

/// The pack at `place` of a row that begins on a pack's boundary.
template <typename T>
DS2P_DEVICE Pack<T>& pack_at(T* row, int64_t place) {
  return reinterpret_cast<Pack<T>*>(row)[place];
}
template <typename T>
DS2P_DEVICE Pack<T> pack_at(const T* row, int64_t place) {
  return reinterpret_cast<const Pack<T>*>(row)[place];
}

template <typename T>
DS2P_HOST_DEVICE constexpr int packs_in(int count) {
  return (count + kPacked<T> - 1) / kPacked<T>;
}

/// Hands out a block's working memory, which is shared memory if it fits there. With none, it only counts the bytes.
class Arena {
 public:
  DS2P_HOST_DEVICE explicit Arena(std::byte* memory = nullptr) : memory_(memory) {}

  template <typename T>
  DS2P_HOST_DEVICE T* take(int64_t count) {
    const size_t begin = bytes_;
    bytes_ += (count * sizeof(T) + kPackBytes - 1) / kPackBytes * kPackBytes;
#ifndef __CUDA_ARCH__
    if (memory_ == nullptr) return nullptr;
#endif
    return reinterpret_cast<T*>(memory_ + begin);
  }
  [[nodiscard]] size_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  size_t bytes_ = 0;
};

/// Whole warps, with a thread for each of `count` things if there can be so many.
constexpr int threads_for(int count) {
  return std::clamp((count + kWarpThreads - 1) / kWarpThreads * kWarpThreads, 2 * kWarpThreads, kMostThreads);
}

}  // namespace ds2p::cuda
