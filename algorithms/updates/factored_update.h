#pragma once

#include <memory>

#include <ds2p/algorithms/updates/updates.h>
#include <ds2p/core/model.h>

namespace ds2p::internal {

/// Refines all the layers together. `free` moves the atoms of their product as if each were free; the layers are then
/// refitted to those, each atom with the weight of its uses, and their new product is the update.
/// `layers` has the full `shape`, and the dictionary to update must be their product.
[[nodiscard]] std::unique_ptr<UpdateStep> factored_update(const Shape& shape, const Dictionaries& layers,
                                                          std::unique_ptr<UpdateStep> free);

/// Codes as the atoms of an inner layer: dense, and with a direction for a sample that no atom could code.
[[nodiscard]] at::Tensor atoms_from_codes(const SparseCodes& codes);

}  // namespace ds2p::internal
