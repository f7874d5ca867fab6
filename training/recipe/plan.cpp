#include <ds2p/training/recipe/plan.h>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/storage/state.h>
#include <ds2p/data/rows/bounded_sample.h>
#include <ds2p/training/recipe/resolve.h>

namespace ds2p::internal {
namespace {

// Whether four samples in five have about as much of the others' mean as the median one has.
bool carry_their_mean(const at::Tensor& rows) {
  constexpr double kSpread = 0.4;
  const at::Tensor amounts = (rows * (rows.sum(0) - rows)).sum(1);
  const at::Tensor levels = amounts.quantile(at::tensor({0.1, 0.5, 0.9}));
  return levels.diff().max().lt(kSpread * levels[1]).item<bool>();
}

}  // namespace

bool may_find_offset(const LearnOptions& options, const Source& data, bool warm) {
  return !options.offset && options.search.value_or(false) && traits_of(options.method).deep && !warm &&
         !options.nonnegative_atoms && !data.is_sparse();
}

Plan Plan::of(const LearnOptions& options, const Source& data, bool warm, const Checkpoint& resume) {
  Plan plan;
  if (!resume.empty()) {
    State::restore(resume.front(), plan);
    plan.warmed_up = resume.front().contains("learner.was_sparse");
    return plan;
  }

  const bool asked = options.offset.value_or(false);
  if (!asked && !may_find_offset(options, data, warm)) return plan;
  const at::Tensor few = data.sample(Source::kBlockRows, Random(0, "offset")).gathered().to(at::kDouble);
  if (few.eq(few[0]).all().item<bool>() || !(asked || carry_their_mean(few / few.abs().max()))) return plan;
  plan.centre = bounded_sample(data, 1, 1, options.seed).all().mean(0, /*keepdim=*/false, at::kDouble);
  return plan;
}

void Plan::add_to(Checkpoint& checkpoint) const {
  Plan copy = *this;
  checkpoint.front().merge(State::save(copy));
}

}  // namespace ds2p::internal
