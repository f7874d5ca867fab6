#pragma once

#include <cstdint>
#include <optional>

#include <ds2p/core/model.h>
#include <ds2p/core/text/options_json.h>

namespace ds2p::internal {

/// What theory says of a model's layers and of their products, and which of the DS²P paper's assumptions they meet.
/// `sparsity` is that of a code; left out, the model's budget. With a `truth`, also the errors against it.
[[nodiscard]] Json inspect(const Model& model, std::optional<int64_t> sparsity, const Dictionaries& truth);

}  // namespace ds2p::internal
