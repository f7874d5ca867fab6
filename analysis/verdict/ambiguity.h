/// Atoms that their users do not pin down. If atom a becomes a + δ·b, a code with the entry x on a stays exact once its
/// entry on b falls by δ·x. The atoms are ambiguous where that leaves the codes as sparse as they were.
#pragma once

#include <ds2p/core/sparse_codes.h>

namespace ds2p::internal {

/// For the codes [n, atoms] of many samples: the atoms that hardly appear without some other one, or that appear with
/// it in one steady ratio far more often than by chance. [atoms] bool.
[[nodiscard]] at::Tensor entangled_atoms(const SparseCodes& codes);

/// Atoms to which some mixture of others can be added, with no user's code growing past the longest. [atoms] bool each.
struct Replaceable {
  at::Tensor any;
  /// By an atom that overlaps those others no more than it does. Otherwise it is the one choice that is incoherent.
  at::Tensor freely;
};

/// For the few users [n, atoms] of `atoms` [atoms, features], such as the atoms of the layer below. Ratios of weights
/// within `tolerance` count as equal.
[[nodiscard]] Replaceable replaceable_atoms(const at::Tensor& atoms, const SparseCodes& users, double tolerance);

/// The `users` [n, atoms] of `atoms` [atoms, features], coded anew without each of the `suspects` [atoms] bool that
/// they can do without: to within `tolerance` of their norms, and with no more entries than the longest has.
[[nodiscard]] SparseCodes without_needless(const at::Tensor& atoms, SparseCodes users, const at::Tensor& suspects,
                                           double tolerance);

}  // namespace ds2p::internal
