/// Refusing arguments that the kernels, which follow shapes and indices blindly, must not see.
#pragma once

#include <cstdint>
#include <string_view>

#include <ds2p/core/sparse_codes.h>

namespace ds2p::internal {

/// It must be dense, and on the CPU.
void check_tensor(std::string_view name, const at::Tensor& tensor, int64_t dimensions);
void check_dictionary(const at::Tensor& dictionary);
void check_signals(const at::Tensor& signals, int64_t features, at::ScalarType dtype);

/// These return their first argument with contiguous tensors. A mask may be undefined.
[[nodiscard]] at::Tensor checked_mask(const at::Tensor& missing, const at::Tensor& signals);
[[nodiscard]] SparseCodes checked_codes(const SparseCodes& codes, const at::Tensor& dictionary);
/// `checked_codes`, but for the values.
[[nodiscard]] SparseCodes checked_supports(const SparseCodes& codes, const at::Tensor& dictionary);

}  // namespace ds2p::internal
