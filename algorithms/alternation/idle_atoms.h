#pragma once

#include <cstdint>
#include <functional>
#include <limits>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// Finds the atoms that codes have ignored for too long to be chance, and reseeds them.
class IdleAtoms {
 public:
  explicit IdleAtoms(int64_t atoms = 0);

  /// How many different samples there are, unless they come in an endless stream. With too few to use every atom, none
  /// counts as idle: a model that goes on with a little new data must not lose what it knew.
  void set_population(int64_t samples) { population_ = static_cast<double>(samples); }

  /// Takes each atom's count of `uses` [atoms] int64 by a batch, and the norms of its `residuals` [n], both on the CPU.
  /// Each idle one of the `atoms` [atoms, features] becomes what is `left_of` one of the worst-explained samples: rows
  /// [m] int64 -> [m, features]. Returns those atoms, [m] int64.
  at::Tensor reseed(const at::Tensor& atoms, const at::Tensor& uses, const at::Tensor& residuals,
                    const std::function<at::Tensor(const at::Tensor&)>& left_of);

  void exchange(auto& state) { state("entries_since_use", entries_since_use_); }

 private:
  at::Tensor entries_since_use_;
  double population_ = std::numeric_limits<double>::infinity();
};

}  // namespace ds2p::internal
