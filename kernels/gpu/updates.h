/// The parts of the online update, on a GPU. Each gives the same bits every time.
#pragma once

#include <ATen/core/Tensor.h>

#include <ds2p/core/sparse_codes.h>

namespace ds2p::gpu {

/// codes [n, atoms] · matrix [atoms, features], on the matrix's device.
[[nodiscard]] at::Tensor reconstruct(const SparseCodes& codes, const at::Tensor& matrix);

/// gram [atoms, atoms] += XᵀX for the codes X.
void add_code_gram(const SparseCodes& codes, const at::Tensor& gram);

/// One pass of block coordinate descent on ½·tr(DᵀAD) − tr(DᵀB) over unit atoms, for A = `gram` and B = `targets`, from
/// D = `dictionary`. Atoms that no code has used stay as they are.
[[nodiscard]] at::Tensor descend_coordinates(const at::Tensor& gram, const at::Tensor& targets,
                                             const at::Tensor& dictionary);

}  // namespace ds2p::gpu
