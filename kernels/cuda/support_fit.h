/// Least squares on a support that changes by an atom at a time, by one block, in float64 whatever the atoms' type.
#pragma once

#include <cmath>

#include <ds2p/kernels/cuda/block.h>

namespace ds2p::cuda {

/// Holds H, the inverse of the support's Gram matrix. Adding an atom or dropping one moves the fit along one unit
/// vector, Σ wᵢ·dᵢ over the slots, and changes H by ±w·wᵀ. Every thread makes the same calls, and gets the same
/// results.
template <typename T>
class SupportFit {
 public:
  /// What an atom would bring.
  struct Offer {
    double distance;     ///< From the span, squared.
    double correlation;  ///< With the residual.
  };

  DS2P_HOST_DEVICE SupportFit(Arena& arena, const T* dictionary, int features, int capacity)
      : dictionary_(dictionary),
        features_(features),
        capacity_(capacity),
        atoms_(arena.take<int32_t>(capacity)),
        inverse_(arena.take<double>(int64_t{capacity} * capacity)),
        coefficients_(arena.take<double>(capacity)),
        direction_(arena.take<double>(capacity)),
        overlaps_(arena.take<double>(capacity + 1)),
        residual_(arena.take<double>(features)) {}

  [[nodiscard]] DS2P_DEVICE int size() const { return size_; }
  [[nodiscard]] DS2P_DEVICE double energy() const { return energy_; }
  [[nodiscard]] DS2P_DEVICE int32_t atom(int slot) const { return atoms_[slot]; }
  [[nodiscard]] DS2P_DEVICE double coefficient(int slot) const { return coefficients_[slot]; }
  /// The energy would rise by the square of the coefficient over this, were the slot dropped.
  [[nodiscard]] DS2P_DEVICE double sensitivity(int slot) const { return inverse(slot, slot); }
  /// w, and how far the last move went along it.
  [[nodiscard]] DS2P_DEVICE double direction(int slot) const { return direction_[slot]; }
  [[nodiscard]] DS2P_DEVICE double step() const { return step_; }

  DS2P_DEVICE void start(const T* signal) {
    size_ = 0;
    set_residual([&](int f) { return signal[f]; });
  }

  /// There must be a free slot.
  DS2P_DEVICE Offer propose(int32_t atom) {
    barrier();
    const T* candidate = row(atom);
    for (int slot = warp(); slot < size_ + 2; slot += warps()) {
      const T* other = row(slot < size_ ? atoms_[slot] : atom);
      const double overlap = slot <= size_ ? dot(other, candidate) : dot(residual_, candidate);
      if (lane() == 0) overlaps_[slot] = overlap;
    }
    barrier();
    for_each(size_ + 1, [&](int i) {
      double sum = 0;
      for (int j = 0; i < size_ && j < size_; ++j) sum += inverse(j, i) * overlaps_[j];
      direction_[i] = i < size_ ? -sum : 1;
    });
    if (thread() == 0) atoms_[size_] = atom;
    barrier();
    return {warp_sum(size_ + 1, [&](int i) { return direction_[i] * overlaps_[i]; }), overlaps_[size_ + 1]};
  }

  /// Adds the atom that was last proposed.
  DS2P_DEVICE void add(const Offer& offer) {
    barrier();
    const double length = std::sqrt(offer.distance);
    const int slot = size_++;
    for_each(size_, [&](int i) {
      direction_[i] /= length;
      inverse(i, slot) = inverse(slot, i) = 0;
      if (i == slot) coefficients_[i] = 0;
    });
    move(offer.correlation / length, 1);
  }

  /// Fits without the atom in `slot`, which stays there, with a coefficient of 0, until `vacate`.
  DS2P_DEVICE void drop(int slot) {
    const double length = std::sqrt(sensitivity(slot));
    const double step = -coefficients_[slot] / length;
    barrier();
    for_each(size_, [&](int i) { direction_[i] = inverse(slot, i) / length; });
    move(step, -1);
  }

  /// The last slot's atom moves there.
  DS2P_DEVICE void vacate(int slot) {
    barrier();
    const int last = --size_;
    if (slot == last) return;
    for_each(last, [&](int i) { inverse(i, slot) = inverse(slot, i) = inverse(last, i == slot ? last : i); });
    if (thread() == 0) {
      atoms_[slot] = atoms_[last];
      coefficients_[slot] = coefficients_[last];
    }
    barrier();
  }

 private:
  [[nodiscard]] DS2P_DEVICE const T* row(int64_t atom) const { return dictionary_ + atom * features_; }
  [[nodiscard]] DS2P_DEVICE double& inverse(int64_t i, int j) const { return inverse_[i * capacity_ + j]; }

  template <typename Left>
  [[nodiscard]] DS2P_DEVICE double dot(const Left* left, const T* right) const {
    return warp_sum(features_, [&](int f) { return static_cast<double>(left[f]) * right[f]; });
  }

  DS2P_DEVICE void move(double step, double sign) {
    barrier();
    step_ = step;
    for (int i = warp(); i < size_; i += warps()) {
      for (int j = lane(); j < size_; j += kLanes) inverse(i, j) += sign * direction_[i] * direction_[j];
    }
    for_each(size_, [&](int i) { coefficients_[i] += step * direction_[i]; });
    set_residual([&](int f) {
      double along = 0;
      DS2P_UNROLL
      for (int i = 0; i < size_; ++i) along += direction_[i] * row(atoms_[i])[f];
      return residual_[f] - step * along;
    });
  }

  template <typename Entry>
  DS2P_DEVICE void set_residual(const Entry& entry) {
    double squares = 0;
    for_each(features_, [&](int f) {
      const double value = residual_[f] = entry(f);
      squares += value * value;
    });
    energy_ = over_block(squares, Plus{});
  }

  const T* dictionary_;
  int features_;
  int capacity_;
  int32_t* atoms_;
  double* inverse_;
  double* coefficients_;
  double* direction_;
  double* overlaps_;  // Of the proposed atom with those in the slots, with itself, and with the residual.
  double* residual_;
  int size_ = 0;
  double energy_ = 0;
  double step_ = 0;
};

}  // namespace ds2p::cuda
