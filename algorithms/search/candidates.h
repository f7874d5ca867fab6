/// Atoms that the dictionary lacks. A sample with the residual r and the entry x·d would rather have r + x·d in place
/// of the atom d. If d covers two true atoms, that splits it; if d stands in for a missing atom, that is the atom.
#pragma once

#include <cstdint>

#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/core/random.h>

namespace ds2p::internal {

struct Candidates {
  at::Tensor atoms;  ///< [count, features], with unit rows.
  at::Tensor gains;  ///< [count, n] float32: how far each sample's squared residual falls if it trades an atom for it.
};

/// Draws `count` candidates from samples in proportion to their squared residuals, and moves each by one power step
/// toward all the samples that gain from it. dictionary [atoms, features], samples [n, features] and their coding.
[[nodiscard]] Candidates mine_candidates(const at::Tensor& dictionary, const Source& samples, const Coding& coding,
                                         int64_t count, bool nonnegative, Random random);

}  // namespace ds2p::internal
