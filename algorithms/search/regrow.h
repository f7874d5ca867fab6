#pragma once

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/core/random.h>

namespace ds2p::internal {

/// The way out when single trades are stuck, because the users of a missing atom have every entry wrong, or an atom
/// each to themselves. Takes out the rare atoms around the unexplained samples. Then groups the samples that are left
/// unexplained by their residuals, and makes each group's mean an atom. Slots that are left over become zero rows.
/// dictionary [atoms, features], samples [n, features] and their fit -> the new dictionary.
[[nodiscard]] at::Tensor regrow(const at::Tensor& dictionary, const Source& samples, const BudgetFit& fit,
                                const CodeBudget& budget, Random random);

}  // namespace ds2p::internal
