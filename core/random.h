#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ds2p {

/// A SplitMix64 stream named by a seed, a purpose and an index. Draws for one purpose or sample never shift those of
/// another, so resuming and sharding need no generator state, and LibTorch's global generator is left alone.
class Random {
 public:
  Random(int64_t seed, std::string_view purpose, int64_t index = 0) : state_(static_cast<uint64_t>(seed)) {
    for (const char letter : purpose) state_ = bits() ^ static_cast<unsigned char>(letter);
    state_ = bits() ^ static_cast<uint64_t>(index);
    state_ = bits();
  }

  uint64_t bits() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31U);
  }

  /// Uniform on [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }
  /// Uniform on 0 … bound − 1.
  int64_t below(int64_t bound) { return static_cast<int64_t>(bits() % static_cast<uint64_t>(bound)); }
  double sign() { return (bits() & 1U) == 0 ? 1.0 : -1.0; }

  /// Standard normal, by the Box-Muller transform.
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  /// `count` different values below `bound`, in random order. Time and memory follow `count`.
  std::vector<int64_t> choose(int64_t count, int64_t bound) {
    // The first steps of a Fisher-Yates shuffle, storing only the places that were disturbed.
    std::unordered_map<int64_t, int64_t> moved;
    const auto value_at = [&](int64_t place) {
      const auto found = moved.find(place);
      return found == moved.end() ? place : found->second;
    };
    std::vector<int64_t> chosen(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t place = i + below(bound - i);
      chosen[i] = value_at(place);
      moved[place] = value_at(i);
    }
    return chosen;
  }

 private:
  uint64_t state_;
};

}  // namespace ds2p
