#pragma once

#include <c10/core/ScalarType.h>

namespace ds2p::internal {

/// Float32 if that holds every value of this type, and otherwise float64.
[[nodiscard]] inline c10::ScalarType working_type(c10::ScalarType dtype) {
  return dtype == c10::kFloat || c10::elementSize(dtype) <= 2 ? c10::kFloat : c10::kDouble;
}

}  // namespace ds2p::internal
