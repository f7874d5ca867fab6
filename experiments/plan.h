#pragma once

#include <cstdint>
#include <optional>

#include <ds2p/core/model.h>
#include <ds2p/core/text/options_json.h>

namespace ds2p::internal {

struct PlanOptions : Shape {
  int64_t features = 0;
  std::optional<int64_t> samples = std::nullopt;

  static void describe(auto& field) {
    Shape::describe(field);
    field("features", &PlanOptions::features, Between{1, kMaxWidth}, "Length of a signal.");
    field("samples", &PlanOptions::samples, Between{1, 1e12}, "Left out, the recommended count.");
  }
};

/// What theory and measurement say of an architecture before any data: its laws, its risks and what it needs.
[[nodiscard]] Json plan(const PlanOptions& options);

}  // namespace ds2p::internal
