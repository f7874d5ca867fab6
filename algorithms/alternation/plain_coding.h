/// The coding steps of MOD, K-SVD, online learning and the Olshausen-Field rule, which keep nothing of a sample between
/// calls.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include <ds2p/algorithms/coding/coding.h>

namespace ds2p {

/// OMP to the budget.
[[nodiscard]] std::unique_ptr<CodingStep> omp_coding(const CodeBudget& budget);

enum class Penalty : uint8_t { kL1, kCauchy };
constexpr std::array<std::string_view, 2> names(Penalty /*tag*/) { return {"l1", "cauchy"}; }

/// The lasso at `lambda`, or `cauchy_codes` without the entries that lie within the penalty's well. Without a λ, it is
/// steered so that the mean count of non-zeros meets the budget.
[[nodiscard]] std::unique_ptr<CodingStep> lasso_coding(const CodeBudget& budget, std::optional<double> lambda,
                                                       Penalty penalty = Penalty::kL1);

}  // namespace ds2p
