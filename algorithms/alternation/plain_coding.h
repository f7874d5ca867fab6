/// The coding steps of MOD, K-SVD, online learning and the Olshausen-Field rule, which keep nothing of a sample between
/// calls.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/algorithms/method_options.h>

namespace ds2p::internal {

/// OMP to the budget, or until no atom has `OmpOptions::min_gain`.
[[nodiscard]] std::unique_ptr<CodingStep> omp_coding(const CodeBudget& budget, double min_gain = 0);

/// The lasso at `lambda`, or `cauchy_codes` without the entries that lie within the penalty's well. Without a λ, it is
/// steered so that the mean count of non-zeros meets the budget.
[[nodiscard]] std::unique_ptr<CodingStep> lasso_coding(const CodeBudget& budget, std::optional<double> lambda,
                                                       Penalty penalty = Penalty::kL1);

}  // namespace ds2p::internal
