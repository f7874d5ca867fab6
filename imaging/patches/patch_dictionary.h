/// Dictionaries [atoms, size² · channels] float32 for an image's centred patches. Atoms have unit norm, or are zero.
#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <ds2p/core/coder_options.h>
#include <ds2p/core/random.h>

namespace ds2p::internal {

/// The side of the patches that `atoms` stand for.
[[nodiscard]] int64_t side_of(const at::Tensor& atoms, int64_t channels);

/// Any atoms, with each channel's mean taken away.
[[nodiscard]] at::Tensor centred_atoms(const at::Tensor& atoms, int64_t size);

/// About `atoms` cosines; fewer for small patches.
[[nodiscard]] at::Tensor cosine_atoms(int64_t atoms, int64_t size, int64_t channels);

/// The corners of `count` patches from anywhere in `image`: [count] int64.
[[nodiscard]] at::Tensor random_corners(const at::Tensor& image, int64_t size, int64_t count, Random& random);

/// Online learning from `start`, on fresh patches at every step, so that the atoms cannot fit one draw of the noise.
[[nodiscard]] at::Tensor learn_patch_atoms(const at::Tensor& image, const at::Tensor& start, const OmpOptions& options,
                                           int64_t steps, Random& random);

}  // namespace ds2p::internal
