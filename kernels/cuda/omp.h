/// Order-recursive matching pursuit, a block to a signal. With c an atom's inner product with the residual and n its
/// squared distance from the span, it would lower the energy by c²/n. Rows of the Gram matrix keep c and n up to date
/// for all atoms, and reading those rows is nearly all of the time.
#pragma once

#include <limits>

#include <ds2p/kernels/cuda/support_fit.h>

namespace ds2p::cuda {

template <typename T>
class GreedyCoder {
 public:
  /// Atoms and signals have been scaled to a norm of 1 or 0. Zero atoms pad the dictionary to whole packs.
  struct Job {
    using Kernel = GreedyCoder;

    const T* dictionary;         ///< [atoms, features]
    const double* atom_norms;    ///< [atoms], from before the scaling.
    const T* gram;               ///< [atoms, atoms]
    const T* squares;            ///< [atoms]: its diagonal.
    const T* signals;            ///< [n, features]
    const double* signal_norms;  ///< [n]
    const T* correlations;       ///< [n, atoms]
    int32_t* indices;            ///< [n, sparsity], ascending.
    T* values;                   ///< [n, sparsity], which start as zeros.
    double* residuals;           ///< [n]
    int64_t samples;
    int atoms;
    int features;
    int sparsity;
    double tolerance;
    double min_gain;
    bool nonnegative;

    [[nodiscard]] int64_t items() const { return samples; }
    [[nodiscard]] int block_threads() const { return threads_for(std::max(packs_in<T>(atoms), features) / 2); }
  };
  static constexpr int kThreadLimit = kMostThreads;

  DS2P_HOST_DEVICE GreedyCoder(const Job& job, Arena& arena)
      : job_(job),
        fit_(arena, job.dictionary, job.features, job.sparsity),
        correlations_(arena.take<T>(job.atoms)),
        distances_(arena.take<T>(job.atoms)),
        feasible_(arena.take<double>(job.sparsity)) {}

  DS2P_DEVICE void operator()(int64_t sample) {
    const double norm = job_.signal_norms[sample];
    const double least_gain = std::max(squared(job_.min_gain / norm), +kRounding);
    const double target = std::max(squared(job_.tolerance / norm), least_gain);
    const auto is_done = [&] { return fit_.size() == job_.sparsity || fit_.energy() <= target; };
    fit_.start(job_.signals + sample * job_.features);
    Choice best = choose([&](int pack) {
      pack_at(correlations_, pack) = pack_at(job_.correlations + sample * job_.atoms, pack);
      pack_at(distances_, pack) = pack_at(job_.squares, pack);
    });
    // The count bounds the time, should rounding make the steps cycle.
    for (int tries = kTriesForSlot * job_.sparsity + job_.atoms; tries > 0 && best.score > 0 && !is_done(); --tries) {
      const auto offer = fit_.propose(best.place);
      if (offer.distance <= kLeastDistance) {
        best = pass_over(best.place);
        continue;
      }
      if (squared(job_.nonnegative ? std::max(offer.correlation, 0.0) : offer.correlation) <=
          least_gain * offer.distance)
        break;
      fit_.add(offer);
      if (is_done() && !job_.nonnegative) break;
      best = follow_move(-1);
      if (job_.nonnegative) best = restore_signs(best);
    }
    if (fit_.energy() <= kRounding) prune();
    write(sample, norm);
  }

 private:
  static constexpr T kEpsilon = std::numeric_limits<T>::epsilon();
  // The energy that rounding leaves of a signal in the span: that of the inputs, and that of the fit.
  static constexpr double kRoundingNorm = 4 * kEpsilon + 64 * std::numeric_limits<double>::epsilon();
  static constexpr double kRounding = kRoundingNorm * kRoundingNorm;
  // An atom nearer than this to the span would use up the precision that later ones need.
  static constexpr T kLeastDistance = std::max<T>(256 * kEpsilon, 1e-10);
  static constexpr int kTriesForSlot = 16;

  template <typename Score>
  struct Ranked {
    Score score;
    int32_t place;
  };
  using Choice = Ranked<T>;

  // Of equals, the first.
  struct Better {
    template <typename Item>
    DS2P_DEVICE Item operator()(const Item& left, const Item& right) const {
      return left.score > right.score || (left.score == right.score && left.place < right.place) ? left : right;
    }
  };

  DS2P_DEVICE static double squared(double value) { return value * value; }

  // The atom with the most to gain, after `update(pack)` has seen to each pack of c and n.
  template <typename Update>
  [[nodiscard]] DS2P_DEVICE Choice choose(const Update& update) const {
    Choice best{};
    for_each(job_.atoms / kPacked<T>, [&](int pack) {
      update(pack);
      const Pack<T> correlations = pack_at(correlations_, pack);
      const Pack<T> distances = pack_at(distances_, pack);
      for (int i = 0; i < kPacked<T>; ++i) {
        const T correlation = correlations.values[i];
        if (distances.values[i] <= kLeastDistance || (job_.nonnegative && correlation <= 0)) continue;
        best = Better{}(best, Choice{correlation * correlation / distances.values[i], pack * kPacked<T> + i});
      }
    });
    return over_block(best, Better{});
  }

  [[nodiscard]] DS2P_DEVICE Choice pass_over(int32_t atom) const {
    return choose([&](int pack) {
      if (pack == atom / kPacked<T>) distances_[atom] = 0;
    });
  }

  // `widening` is −1 if the span grew, and 1 if it shrank.
  [[nodiscard]] DS2P_DEVICE Choice follow_move(T widening) const {
    return choose([&](int pack) {
      Pack<T> along{};
      DS2P_UNROLL
      for (int slot = 0; slot < fit_.size(); ++slot)
        along.add(static_cast<T>(fit_.direction(slot)),
                  pack_at(job_.gram + int64_t{fit_.atom(slot)} * job_.atoms, pack));
      pack_at(correlations_, pack).add(static_cast<T>(-fit_.step()), along);
      for (T& value : along.values) value *= value;
      pack_at(distances_, pack).add(widening, along);
    });
  }

  // Lawson and Hanson's rule: go from the last non-negative fit toward this one, and drop the atom that first reaches
  // 0.
  DS2P_DEVICE Choice restore_signs(Choice best) {
    if (thread() == 0) feasible_[fit_.size() - 1] = 0;
    for (;;) {
      barrier();
      Ranked<double> blocking{};  // Scored by the share of the way then left.
      for_each(fit_.size(), [&](int slot) {
        const double goal = fit_.coefficient(slot);
        if (goal < 0) blocking = Better{}(blocking, Ranked<double>{goal / (goal - feasible_[slot]), slot});
      });
      blocking = over_block(blocking, Better{});
      for_each(fit_.size(), [&](int slot) {
        feasible_[slot] =
            std::max(blocking.score * feasible_[slot] + (1 - blocking.score) * fit_.coefficient(slot), 0.0);
      });
      barrier();
      if (blocking.score == 0) return best;
      fit_.drop(blocking.place);
      best = follow_move(1);
      fit_.vacate(blocking.place);
      if (thread() == 0) feasible_[blocking.place] = feasible_[fit_.size()];
    }
  }

  // Drops the atoms that an exact fit can do without.
  DS2P_DEVICE void prune() {
    for (int slot = fit_.size() - 1; slot >= 0; --slot) {
      if (squared(fit_.coefficient(slot)) > kRounding * fit_.sensitivity(slot)) continue;
      fit_.drop(slot);
      fit_.vacate(slot);
    }
  }

  DS2P_DEVICE void write(int64_t sample, double norm) const {
    for_each(fit_.size(), [&](int slot) {
      const int32_t atom = fit_.atom(slot);
      int64_t place = sample * job_.sparsity;
      for (int other = 0; other < fit_.size(); ++other) place += fit_.atom(other) < atom ? 1 : 0;
      const double coefficient = job_.nonnegative ? std::max(fit_.coefficient(slot), 0.0) : fit_.coefficient(slot);
      job_.indices[place] = atom;
      job_.values[place] = static_cast<T>(coefficient * norm / job_.atom_norms[atom]);
    });
    if (thread() == 0) job_.residuals[sample] = norm * std::sqrt(fit_.energy());
  }

  const Job& job_;
  SupportFit<T> fit_;
  T* correlations_;
  T* distances_;
  double* feasible_;
};

}  // namespace ds2p::cuda
