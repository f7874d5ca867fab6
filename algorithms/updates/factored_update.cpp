#include <ds2p/algorithms/updates/factored_update.h>

#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/storage/state.h>

namespace ds2p::internal {
namespace {

// Refitting the layers costs little beside a pass over the data, and converges more slowly.
constexpr int kSweeps = 4;
// Where the layers fit exactly, an atom that the data barely pins down needs many more, and hardly shows in the
// residual.
constexpr int kExactSweeps = 20;
constexpr double kKeptEnergy = 0.9;
// An atom that no sample uses still needs a code.
constexpr double kLeastWeight = 1e-6;

class FactoredUpdate final : public UpdateStep {
 public:
  FactoredUpdate(Shape shape, Dictionaries layers, std::unique_ptr<UpdateStep> free)
      : shape_(std::move(shape)),
        layers_(std::move(layers)),
        free_(std::move(free)),
        energies_(at::zeros({shape_.atoms.front()}, at::kDouble)) {}

  at::Tensor update(const Layer& layer, const Source& samples, const Coding& coding) override {
    const SparseCodes& codes = coding.codes;
    energies_ = (kKeptEnergy * energies_).index_add_(0, codes.indices, codes.values.to(at::kDouble).square());
    at::Tensor targets = unit_rows(free_->update(layer, samples, coding));
    if (!std::isfinite(targets.sum().item<double>())) return targets;
    at::Tensor weights = energies_;
    const at::Tensor rare = codes.indices.bincount({}, codes.atoms) < kVouchingUses;
    Dictionaries next = layers_;
    for (int64_t l = 0; l + 1 < shape_.depth(); ++l) {
      weights = weights / weights.max().clamp_min(kLeastWeight) + kLeastWeight;
      at::Tensor above = unit_rows(product(at::TensorList(layers_).slice(l + 1)));
      next[l] = factor(l, targets, weights.sqrt(), l == 0 ? rare : at::scalar_tensor(false, at::kBool), above);
      weights = next[l].to(at::kDouble).square().t().mv(weights);
      targets = above;
    }
    next.back() = targets;
    layers_ = normalised(next);
    return product(layers_);
  }

  void forget(const at::Tensor& atoms) override { free_->forget(atoms); }
  [[nodiscard]] Dictionaries layers(const at::Tensor& /*dictionary*/) const override { return layers_; }

  void exchange(State& state) override {
    state("layers", layers_);
    state("free", *free_);
    state("energies", energies_);
  }

 private:
  // Returns layer `l` such that targets ≈ layer · above, and moves `above` to suit. An atom keeps its support unless
  // another is clearly better. A `rare` target may only fit a miscoded sample, so its pull on `above` is clipped.
  at::Tensor factor(int64_t l, const at::Tensor& targets, const at::Tensor& factors, const at::Tensor& rare,
                    at::Tensor& above) const {
    const CodeBudget budget{shape_.atom_sparsity(l), shape_.has_nonnegative_codes(l + 1)};
    Coding coding = refit_all(above, targets, SparseCodes::from_dense(layers_[l]), budget.nonnegative)
                        .improve(at::arange(targets.size(0)), pruned_omp(above, targets, budget),
                                 rounding_level(above.scalar_type()));
    const int sweeps = coding.rms_residual() < kExplainedResidual ? kExactSweeps : kSweeps;
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      const at::Tensor trust = at::where(rare, outlier_factors(coding), 1);
      above = unit_rows(
          weighted_least_squares({above, 0, shape_.has_nonnegative_product(l + 1)}, targets, coding, factors * trust));
      coding = refit_all(above, targets, coding.codes, budget.nonnegative);
    }
    return atoms_from_codes(coding.codes);
  }

  Shape shape_;
  Dictionaries layers_;
  std::unique_ptr<UpdateStep> free_;
  at::Tensor energies_;
};

}  // namespace

std::unique_ptr<UpdateStep> factored_update(const Shape& shape, const Dictionaries& layers,
                                            std::unique_ptr<UpdateStep> free) {
  if (shape.depth() == 1) return free;
  return std::make_unique<FactoredUpdate>(shape, layers, std::move(free));
}

at::Tensor atoms_from_codes(const SparseCodes& codes) {
  const at::Tensor atoms = codes.to_dense();
  atoms.select(1, 0).masked_fill_(atoms.ne(0).sum(1) == 0, 1);
  return atoms;
}

}  // namespace ds2p::internal
