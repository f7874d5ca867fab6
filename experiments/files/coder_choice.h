#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <ds2p/core/model.h>

namespace ds2p::internal {

/// The flags of `ds2p encode`. All may be left out.
struct CoderChoice {
  std::optional<std::string> coder;
  std::optional<int64_t> sparsity;
  std::vector<double> lambda;
  std::optional<double> tolerance;
  std::optional<int64_t> unroll;
  bool nonnegative = false;
  bool masked = false;
};

/// The model's own encoder, changed only as far as the `flags` ask. Refuses a flag that the coder has no use for.
[[nodiscard]] EncoderOptions choose_encoder(const Model& model, const CoderChoice& flags);

}  // namespace ds2p::internal
