/// Dictionaries to start from when the user gives none.
#pragma once

#include <cstdint>

#include <ds2p/core/random.h>
#include <ds2p/core/shape.h>
#include <ds2p/core/source.h>

namespace ds2p {

/// `count` different samples at unit norm: [count, features]. If there are fewer, mixtures of them make up the rest.
[[nodiscard]] at::Tensor sample_atoms(const Source& samples, int64_t count, Random random);

/// From the outermost layer inward: a layer's atoms are samples, and the samples of the next are codes over them.
[[nodiscard]] Dictionaries start_from_samples(const Shape& shape, const Source& data, int64_t seed);

}  // namespace ds2p
