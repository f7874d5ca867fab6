/// Block coordinate descent on ½·tr(DᵀAD) − tr(DᵀB) over a few unit atoms. They take turns, so one block does it all,
/// with a thread to a feature.
#pragma once

#include <cmath>
#include <limits>

#include <ds2p/kernels/cuda/block.h>

namespace ds2p::cuda {

template <typename T>
class AtomDescent {
 public:
  struct Job {
    using Kernel = AtomDescent;

    const T* gram;    ///< [count, count]: these atoms' part of A, with rows `stride` apart.
    const T* slopes;  ///< [count, features]: their rows of B − AD.
    T* atoms;         ///< [count, features]
    int64_t stride;
    int count;
    int features;

    [[nodiscard]] static int64_t items() { return 1; }
    [[nodiscard]] int block_threads() const { return threads_for(features); }
  };
  static constexpr int kThreadLimit = kMostThreads;

  DS2P_HOST_DEVICE AtomDescent(const Job& job, Arena& arena)
      : job_(job),
        gram_(arena.take<T>(int64_t{job.count} * job.count)),
        moves_(arena.take<T>(int64_t{job.count} * job.features)) {}

  DS2P_DEVICE void operator()(int64_t /*item*/) const {
    const int count = job_.count;
    const int features = job_.features;
    for_each(count * count, [&](int i) { gram_[i] = job_.gram[i / count * job_.stride + i % count]; });
    for_each(count * features, [&](int i) { moves_[i] = job_.slopes[i]; });
    barrier();
    for (int j = 0; j < count; ++j) {
      const T usage = gram_[j * count + j];
      T* atom = job_.atoms + int64_t{j} * features;
      T* move = moves_ + int64_t{j} * features;
      T squares = 0;
      for_each(features, [&](int f) {
        const T before = atom[f];
        T slope = move[f];
        DS2P_UNROLL
        for (int i = 0; i < j; ++i) slope -= gram_[j * count + i] * moves_[i * features + f];
        move[f] = before + slope / usage;
        squares += move[f] * move[f];
      });
      const T norm = std::sqrt(over_block(squares, Plus{}));
      const bool moves = usage > 0 && norm >= std::numeric_limits<T>::min() && norm <= std::numeric_limits<T>::max();
      for_each(features, [&](int f) {
        const T after = moves ? move[f] / norm : atom[f];
        move[f] = after - atom[f];
        atom[f] = after;
      });
    }
  }

 private:
  const Job& job_;
  T* gram_;
  T* moves_;  // An atom's slope until its turn, and then how far it moved.
};

}  // namespace ds2p::cuda
