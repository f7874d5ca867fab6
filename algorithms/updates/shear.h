#pragma once

#include <cstdint>
#include <vector>

#include <ds2p/core/sparse_codes.h>

namespace ds2p::internal {

/// If an atom a has the error −δ·b for another atom b, its users can make up for it with an extra entry δ·x_a on b.
/// They are then fitted exactly, and least squares has no reason to mend the atom. This finds such pairs, by the
/// steady small ratio that most of a's users show, and returns the `atoms` [atoms, features] with a + δ·b in place of
/// a.
[[nodiscard]] at::Tensor unshear(const at::Tensor& atoms, const SparseCodes& codes);

/// Atoms that are mixed with each other span what the true ones do, so longer codes fit as well and no residual shows
/// it. This makes each change from a to a + δ·b, of any size, that frees more of a's users of b than it costs. An atom
/// that one change adds is left alone by the others, so the span stays.
[[nodiscard]] at::Tensor untangle(const at::Tensor& atoms, const SparseCodes& codes);

/// For each atom, the more used ones that it fires with far more often than chance would have it.
[[nodiscard]] std::vector<std::vector<int64_t>> parents_of(const SparseCodes& codes);

}  // namespace ds2p::internal
