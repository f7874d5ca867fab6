#pragma once

#include <ds2p/algorithms/coding/coding.h>

namespace ds2p {

/// The residuals [n] float64, with those of miscoded samples cut down to a level that their peers set. A sample counts
/// as miscoded if it is far above three samples in four, and also far above most users of each of its atoms. The second
/// test spares the users of an atom that is still wrong, which are all that can mend it.
[[nodiscard]] at::Tensor clipped_residuals(const Coding& coding);

/// What scales each sample so that its residual is the clipped one: [n] float64.
[[nodiscard]] at::Tensor clipping_factors(const Coding& coding);

}  // namespace ds2p
