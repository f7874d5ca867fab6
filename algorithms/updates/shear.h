#pragma once

#include <ds2p/core/sparse_codes.h>

namespace ds2p::internal {

/// What counts as a shear. By default only a small one: a larger ratio is more likely to be structure, two atoms that a
/// deeper atom mixes.
struct ShearTest {
  double largest_ratio = 0.3;
  double agreeing_share = 0.6;
};

/// If an atom a has the error −δ·b for another atom b, its users can make up for it with an extra entry δ·x_a on b.
/// They are then fitted exactly, and least squares has no reason to mend the atom. This finds such pairs, by the
/// steady ratio that most of a's users show, and returns the `atoms` [atoms, features] with a + δ·b in place of a.
[[nodiscard]] at::Tensor unshear(const at::Tensor& atoms, const SparseCodes& codes, const ShearTest& test = {});

}  // namespace ds2p::internal
