#pragma once

#include <ds2p/core/sparse_codes.h>

namespace ds2p {

/// If an atom a has the error −δ·b for another atom b, its users can make up for it with an extra entry δ·x_a on b.
/// They are then fitted exactly, and least squares has no reason to mend the atom. This finds such pairs, by the small
/// and steady ratio that most of a's users show, and returns the `atoms` [atoms, features] with a + δ·b in place of a.
[[nodiscard]] at::Tensor unshear(const at::Tensor& atoms, const SparseCodes& codes);

}  // namespace ds2p
