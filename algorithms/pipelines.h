/// Deep factorisation by one AltMinDict run a layer (Ba, "Deeply-Sparse Signal rePresentations", Algorithms 2 and 3).
#pragma once

#include <cstdint>
#include <memory>

#include <ds2p/algorithms/altmin_coding.h>
#include <ds2p/core/learner.h>
#include <ds2p/core/shape.h>

namespace ds2p {

/// Learns the whole product from the data, then treats its atoms as samples: their codes are layer 1, and their
/// dictionary is the product of the rest. And so on outward.
/// `start` has the full `shape`, or is empty, and then each stage starts from its own samples.
[[nodiscard]] std::unique_ptr<Learner> forward_pipeline(const Shape& shape, Dictionaries start,
                                                        const AltMinOptions& options, int64_t seed);

/// Learns the outermost layer from the data, then the next from the data's codes. And so on inward.
[[nodiscard]] std::unique_ptr<Learner> backward_pipeline(const Shape& shape, Dictionaries start,
                                                         const AltMinOptions& options, int64_t seed);

}  // namespace ds2p
