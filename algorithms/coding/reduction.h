/// Coding sparse signals at a cost that follows their entries. A coder sees only a signal's part in the span of the
/// atoms, and how long the rest is. So signals of any length can be written with one feature more than there are atoms.
#pragma once

#include <ds2p/core/source.h>

namespace ds2p::internal {

struct Reduction {
  at::Tensor dictionary;
  Source samples;
};

/// dictionary [atoms, features] and `samples` with the same inner products, and so the same codes and residual norms.
/// They come back as they are unless the samples are sparse, and wide and many enough for it to pay.
[[nodiscard]] Reduction reduced(const at::Tensor& dictionary, const Source& samples);

}  // namespace ds2p::internal
