#pragma once

#include <cstdint>
#include <limits>

#include <ATen/core/Tensor.h>

namespace ds2p {

/// Finds the atoms that codes have ignored for too long to be chance.
class IdleAtoms {
 public:
  /// A smaller residual holds no new atom.
  static constexpr double kUnexplained = 0.01;

  explicit IdleAtoms(int64_t atoms = 0);

  /// How many different samples there are, unless they come in an endless stream. With too few to use every atom, none
  /// counts as idle: a model that goes on with a little new data must not lose what it knew.
  void set_population(int64_t samples) { population_ = static_cast<double>(samples); }

  /// Takes each atom's count of uses, [atoms] int64, by a batch of `samples`. Returns at most `limit` idle atoms,
  /// [m] int64, which the caller is to replace.
  [[nodiscard]] at::Tensor observe(const at::Tensor& uses, int64_t samples, int64_t limit);

  void exchange(auto& state) { state("entries_since_use", entries_since_use_); }

 private:
  at::Tensor entries_since_use_;
  double population_ = std::numeric_limits<double>::infinity();
};

}  // namespace ds2p
