#include <ds2p/algorithms/search/regrow.h>

#include <algorithm>
#include <span>

#include <ATen/ATen.h>

#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/core/linalg/rows.h>

namespace ds2p::internal {
namespace {

// How many uses make an atom too common to take out is drawn from below this, so that tries differ.
constexpr int64_t kMostUsesTaken = 7;

// Two residuals with at least this cosine lack the same atom.
constexpr double kAlike = 0.3;

}  // namespace

at::Tensor regrow(const at::Tensor& dictionary, const Source& samples, const BudgetFit& fit, const CodeBudget& budget,
                  Random random) {
  const at::Tensor uses = fit.uses();
  const at::Tensor involved = fit.misses() > 0;
  const at::Tensor taken = (uses < kVouchingUses) | (involved & (uses <= random.below(kMostUsesTaken)));
  const at::Tensor atoms = dictionary * ~taken.unsqueeze(1);

  const Coding coding = fit_to_budget(atoms, samples, budget, fit.tolerance).coding;
  const at::Tensor needy = (coding.residuals > std::max(fit.tolerance, kMinorResidual)).nonzero().squeeze(1);
  at::Tensor signals = samples.rows(needy);
  at::Tensor residuals = unit_rows(signals - reconstruct(coding.codes.select(needy), atoms));
  const at::Tensor slots = taken.nonzero().squeeze(1);
  for (const int64_t slot : std::span(slots.const_data_ptr<int64_t>(), slots.numel())) {
    if (signals.size(0) == 0) break;
    const at::Tensor cosines = residuals.mv(residuals[random.below(residuals.size(0))]);
    const at::Tensor group = (budget.nonnegative ? cosines : cosines.abs()) > kAlike;
    atoms[slot] = signals.t().mv(cosines.sign() * group);
    signals = signals.index({~group});
    residuals = residuals.index({~group});
  }
  return atoms;
}

}  // namespace ds2p::internal
