#include <ds2p/algorithms/updates/averaged_update.h>

#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/storage/state.h>

namespace ds2p::internal {
namespace {

// Past 2, a step would end further from the batch's best than it began.
constexpr double kOvershoot = 1.7;
// The sums outlast a batch only after about this many steps, which cools the wandering.
constexpr double kForgetting = 200;
// The mean is over about the last fifth of an atom's life.
constexpr double kLifeShare = 0.2;

class AveragedUpdate final : public UpdateStep {
 public:
  at::Tensor update(const Layer& layer, const Source& samples, const Coding& coding) override {
    const at::Tensor best = online_->update(layer, samples, coding);
    at::Tensor atoms = Layer{layer.atoms.lerp(best, kOvershoot), layer.sparsity, layer.nonnegative}.projected();
    if (!std::isfinite(atoms.sum().item<double>())) return atoms;
    ages_ = ages_.defined() ? ages_ + 1 : atoms.new_ones({atoms.size(0), 1});
    mean_ = mean_.defined() ? mean_.lerp(atoms, (kLifeShare * ages_).clamp_min(1).reciprocal()) : atoms.clone();
    return atoms;
  }

  void forget(const at::Tensor& atoms) override {
    online_->forget(atoms);
    ages_.index_fill_(0, atoms, 0);
  }

  [[nodiscard]] Dictionaries layers(const at::Tensor& dictionary) const override {
    return {mean_.defined() ? unit_rows(mean_) : dictionary};
  }

  void exchange(State& state) override {
    online_->exchange(state);
    state("mean", mean_);
    state("ages", ages_);
  }

 private:
  std::unique_ptr<UpdateStep> online_ = online_update({.forgetting = kForgetting});
  at::Tensor mean_;  // [atoms, features]
  at::Tensor ages_;  // [atoms, 1]: steps since each was seeded.
};

}  // namespace

std::unique_ptr<UpdateStep> averaged_update() { return std::make_unique<AveragedUpdate>(); }

}  // namespace ds2p::internal
