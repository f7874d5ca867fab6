/// What can be known to stop a run before it begins.
#pragma once

#include <ds2p/core/source.h>
#include <ds2p/training/learn_options.h>

namespace ds2p::internal {

/// Refuses resolved `options` that cannot work on `data`: for its size, its scale, or want of memory.
/// `data` has no zero row and the rms norm `scale`. `start` may be empty.
void check_run(const Source& data, double scale, const LearnOptions& options, const Dictionaries& start);

/// Why `lambda`, in the data's units, leaves every code of `data` over these atoms at zero, if it does.
[[nodiscard]] std::optional<std::string> lambda_fault(const Dictionaries& atoms, const Source& data,
                                                      const std::vector<double>& lambda, double scale);

/// `data` divided by `scale`, in the type `dtype`.
[[nodiscard]] Source rescaled(const Source& data, double scale, at::ScalarType dtype);

}  // namespace ds2p::internal
