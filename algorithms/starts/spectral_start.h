/// The pairwise spectral start (Arora, Ge, Ma and Moitra, "Simple, efficient, and neural algorithms for sparse
/// coding"). If the samples u and v share one atom, M = mean[⟨u, y⟩⟨v, y⟩·yᵀy] has one large eigenvalue, and its
/// eigenvector is near that atom.
#pragma once

#include <cstdint>

#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/core/runtime/cancellation.h>

namespace ds2p::internal {

/// Neither forms M. Power iteration moves once a pass over the samples, and Oja's rule after every few of them.
enum class Eigensolver : uint8_t { kPower, kOja };

/// Up to `count` distinct atoms, [m, features] with unit rows: fewer if no more pairs pass the test, or at the
/// `deadline`.
[[nodiscard]] at::Tensor spectral_atoms(const Source& data, int64_t count, int64_t sparsity, Eigensolver solver,
                                        int64_t seed, const Deadline* deadline = nullptr);

}  // namespace ds2p::internal
