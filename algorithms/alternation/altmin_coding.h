/// The coding step of AltMinDict (Agarwal, Anandkumar, Jain and Netrapalli, "Learning sparsely used overcomplete
/// dictionaries via alternating minimization"): minimise ‖x‖₁ subject to ‖y − xD‖ ≤ ε, then zero the small entries.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/algorithms/method_options.h>

namespace ds2p::internal {

/// With `options.epsilons`, the algorithm as written. Otherwise ε follows the residuals, the threshold follows the
/// budget, the entries that are left are refitted, and a sample keeps its support while its residual is falling.
/// If the first dictionary is already `fitted` to the samples, the first supports are the best within the budget.
[[nodiscard]] std::unique_ptr<CodingStep> altmin_coding(const CodeBudget& budget, const AltMinOptions& options,
                                                        bool fitted = false);

}  // namespace ds2p::internal
