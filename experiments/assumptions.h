/// The assumptions of the DS²P paper's theorems: A for the forward route, and B for the backward one.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <ds2p/analysis/theory/theory.h>
#include <ds2p/core/model.h>
#include <ds2p/core/text/options_json.h>

namespace ds2p::internal {

/// A dictionary that one stage of a route learns: a layer, or the product of a layer and those above it.
struct Factor {
  Span span;
  at::Tensor atoms;  ///< [atoms, features] float64
  int64_t sparsity;  ///< Of the codes that it is learnt from.
  Interval singular;
  Interval rip;                 ///< Of order 2·sparsity.
  std::optional<double> error;  ///< The worst atom's sine against a truth.

  /// The μ for which ‖atoms‖₂ = μ·√(atoms/features).
  [[nodiscard]] double mu() const { return singular.high * std::sqrt(1.0 * atoms.size(1) / atoms.size(0)); }
};

/// A record for each assumption, with a status of "holds", "fails" or "cannot be checked", and the reason.
[[nodiscard]] Json check_assumptions(const Shape& shape, const std::vector<Factor>& layers,
                                     const std::vector<Factor>& products);

}  // namespace ds2p::internal
