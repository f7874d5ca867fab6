#include <ds2p/core/random.h>

#include <unordered_map>

namespace ds2p {

// The first steps of a Fisher-Yates shuffle, storing only the places that were disturbed.
std::vector<int64_t> Random::choose(int64_t count, int64_t bound) {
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

}  // namespace ds2p
