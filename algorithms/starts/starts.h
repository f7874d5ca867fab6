/// Dictionaries to start from when the user gives none.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <ds2p/algorithms/method_options.h>
#include <ds2p/core/model.h>
#include <ds2p/core/random.h>
#include <ds2p/core/source.h>

namespace ds2p::internal {

/// `count` different samples at unit norm: [count, features]. If there are fewer, mixtures of them make up the rest.
[[nodiscard]] at::Tensor sample_atoms(const Source& samples, int64_t count, Random random);

/// The outermost layer is of the given `kind`, and samples make up for any atoms that it lacks. An inner layer's atoms
/// are the codes of samples over the layers above, or random ones for a random start. `grid` holds the sides of the
/// grid on which the features lie, for the DCT; empty, they lie on a line. A spectral start takes at most half of
/// `run_seconds`.
[[nodiscard]] Dictionaries make_start(Start kind, const Shape& shape, const Source& data, int64_t seed,
                                      const std::vector<int64_t>& grid = {},
                                      std::optional<double> run_seconds = std::nullopt);

/// `count` unit atoms: each is the sample that has most left beside the span of the earlier ones. If samples are
/// non-negative mixtures, and some are pure, these are the pure ones (Araújo and others' successive projections).
[[nodiscard]] at::Tensor extreme_samples(const Source& samples, int64_t count, int64_t seed);

/// An axis that holds most of what the earlier ones leave of `signals` [n, features] is needed by nearly all of them,
/// as with spectra. Atoms that each carry it are near-duplicates, and slow to learn. So the axes up to the last such
/// one, and no more than `most`, replace their nearest `atoms` [atoms, features], and are taken out of the others.
[[nodiscard]] at::Tensor with_common_axes(const at::Tensor& atoms, const at::Tensor& signals, int64_t most);

}  // namespace ds2p::internal
