/// The coding steps of MOD, K-SVD and online learning, which keep nothing of a sample between calls.
#pragma once

#include <memory>
#include <optional>

#include <ds2p/algorithms/coding.h>

namespace ds2p {

/// OMP to the budget.
[[nodiscard]] std::unique_ptr<CodingStep> omp_coding(const CodeBudget& budget);

/// The lasso at `lambda`. Without one, λ is steered so that the mean count of non-zeros meets the budget.
[[nodiscard]] std::unique_ptr<CodingStep> lasso_coding(const CodeBudget& budget, std::optional<double> lambda);

}  // namespace ds2p
