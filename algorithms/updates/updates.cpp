#include <ds2p/algorithms/updates/updates.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>

#include <ds2p/algorithms/coders.h>
#include <ds2p/algorithms/updates/cholesky.h>
#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/algorithms/updates/shear.h>
#include <ds2p/core/layers.h>
#include <ds2p/core/linalg/blocked_product.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/storage/state.h>
#include <ds2p/kernels/cpu/updates/atom_updates.h>
#include <ds2p/kernels/ops/tensor_views.h>

namespace ds2p::internal {
namespace {

// Most dense values that an update reads at a time.
constexpr int64_t kChunkValues = int64_t{1} << 22;

at::Tensor own_residuals(const at::Tensor& dictionary, const Source& samples, const SparseCodes& codes) {
  return residuals_of(dictionary, samples.own(), samples.division().own(codes));
}

// Touching gigabytes takes seconds, so it is shared out, and can be cancelled.
at::Tensor zero_gram(const at::Tensor& dictionary) {
  const at::Tensor gram = dictionary.new_empty({dictionary.size(0), dictionary.size(0)});
  for_each_block(gram.size(0), ceil_div(kChunkValues, gram.size(0)),
                 [&](const Block& block, int /*worker*/) { gram.slice(0, block.begin, block.end).zero_(); });
  return gram;
}

// XᵀY for sparse signals Y: [atoms, features].
at::Tensor sparse_targets(const SparseCodes& codes, const SparseCodes& signals) {
  return reconstruct(signals.transposed(), codes.to_dense()).t();
}

// gram += XᵀX and targets += XᵀY. Threads split the atoms, so the order of each sum is that of the samples.
void add_sums(const SparseCodes& codes, const Source& signals, const at::Tensor& gram, const at::Tensor& targets) {
  if (codes.rows() == 0) return;
  const SparseCodes users = codes.transposed();
  AT_DISPATCH_FLOATING_TYPES(gram.scalar_type(), "add_code_gram", [&] {
    cpu::AtomUpdates<scalar_t>::add_code_gram(sparse_view<scalar_t>(codes), sparse_view<scalar_t>(users),
                                              matrix_view<scalar_t>(gram));
  });
  targets.add_(signals.is_sparse() ? sparse_targets(codes, signals.sparse_slice(0, signals.size()))
                                   : reconstruct(users, signals.all()));
}

// Goes through the atoms in blocks. What the other blocks' atoms explain of a block's targets is one matrix product.
at::Tensor descend_coordinates(const at::Tensor& gram, const at::Tensor& targets, const Layer& layer) {
  constexpr int64_t kBlockAtoms = 128;
  const at::Tensor& dictionary = layer.atoms;
  const at::Tensor atoms = dictionary.clone();
  for (int64_t begin = 0; begin < atoms.size(0); begin += kBlockAtoms) {
    const auto block = [&](const at::Tensor& matrix, int axis = 0) {
      return matrix.slice(axis, begin, begin + kBlockAtoms);
    };
    block(atoms).zero_();
    const at::Tensor own_targets =
        atoms.size(0) > kBlockAtoms ? block(targets) - blocked_product(block(gram), atoms) : targets;
    const at::Tensor own_gram = block(block(gram), 1).contiguous();
    AT_DISPATCH_FLOATING_TYPES(atoms.scalar_type(), "descend_coordinates", [&] {
      cpu::AtomUpdates<scalar_t>::descend_coordinates(matrix_view<const scalar_t>(own_gram),
                                                      matrix_view<const scalar_t>(own_targets), layer.nonnegative,
                                                      matrix_view<scalar_t>(block(atoms).copy_(block(dictionary))));
    });
  }
  return atoms;
}

// Solves for the change, (XᵀX + ridge)·Δ = Xᵀ(Y − XD). The ridge then biases nothing, unused atoms stay put, and
// rounding errors scale with the residual.
class LeastSquaresUpdate final : public UpdateStep {
 public:
  at::Tensor update(const Layer& layer, const Source& samples, const Coding& coding) override {
    const at::Tensor& dictionary = layer.atoms;
    const Source own = samples.own();
    const SparseCodes codes = samples.division().own(coding.codes);
    const at::Tensor gram = zero_gram(dictionary);
    const at::Tensor targets = at::zeros_like(dictionary);
    // Residuals are dense, so with sparse samples the sum is taken as XᵀY − XᵀX·D.
    const bool sparse = samples.is_sparse();
    const int64_t chunk = std::max(kChunkValues / (sparse ? codes.atoms : samples.features()), Source::kBlockRows);
    for (int64_t begin = 0; begin < own.size(); begin += chunk) {
      const int64_t end = std::min(begin + chunk, own.size());
      const SparseCodes some = codes.slice(begin, end);
      add_sums(some, sparse ? own.subset(at::arange(begin, end)) : residuals_of(dictionary, own, some, begin), gram,
               targets);
    }
    for (const at::Tensor& sums : {gram, targets}) samples.division().sum(sums);
    if (sparse) targets.sub_(blocked_product(gram, dictionary));
    const at::Tensor usage = gram.diagonal();
    usage.mul_(1 + kRidge * rounding_level(dictionary.scalar_type())).masked_fill_(usage == 0, 1);
    if (!layer.nonnegative) return solve_by_cholesky(gram, targets).add_(dictionary);

    // Non-negative least squares, by coordinate descent unless the free solution will do.
    const at::Tensor whole_targets = blocked_product(gram, dictionary).add_(targets);
    Layer bounded{solve_by_cholesky(gram.clone(), targets).add_(dictionary), 0, /*nonnegative=*/true};
    if (bounded.atoms.min().item<double>() >= 0) return bounded.atoms;
    bounded.atoms = dictionary;
    for (int sweep = 0; sweep < kBoundedSweeps; ++sweep)
      bounded.atoms = descend_coordinates(gram, whole_targets, bounded);
    return bounded.atoms;
  }

 private:
  static constexpr double kRidge = 1000;
  static constexpr int kBoundedSweeps = 3;
};

class RobustUpdate final : public UpdateStep {
 public:
  explicit RobustUpdate(double minor) : minor_(minor) {}

  at::Tensor update(const Layer& layer, const Source& samples, const Coding& coding) override {
    const at::Tensor clipped = at::maximum(clipped_residuals(coding), coding.residuals.clamp_max(minor_));
    return unshear(weighted_least_squares(layer, samples, coding, outlier_factors(clipped, coding.residuals)),
                   coding.codes);
  }

 private:
  double minor_;
};

class KsvdUpdate final : public UpdateStep {
 public:
  explicit KsvdUpdate(bool nonnegative) : nonnegative_(nonnegative) {}

  at::Tensor update(const Layer& layer, const Source& samples, const Coding& coding) override {
    const at::Tensor& dictionary = layer.atoms;
    const SparseCodes& codes = coding.codes;
    const at::Tensor residuals = samples.division().whole(own_residuals(dictionary, samples, codes));
    const SparseCodes users = codes.transposed();
    const at::Tensor atoms = dictionary.clone();
    AT_DISPATCH_FLOATING_TYPES(atoms.scalar_type(), "ksvd_sweep", [&] {
      cpu::AtomUpdates<scalar_t>::ksvd_sweep(sparse_view<scalar_t>(users), matrix_view<const scalar_t>(residuals),
                                             nonnegative_, layer.nonnegative, matrix_view<scalar_t>(atoms));
    });
    return atoms;
  }

 private:
  bool nonnegative_;
};

class OnlineUpdate final : public UpdateStep {
 public:
  explicit OnlineUpdate(const OnlineOptions& options) : options_(options) {}

  at::Tensor update(const Layer& layer, const Source& samples, const Coding& coding) override {
    const at::Tensor& dictionary = layer.atoms;
    const SparseCodes& codes = coding.codes;
    const double seen = seen_ + static_cast<double>(samples.size());
    // In a team, the leader alone brings the old sums.
    const Division& division = samples.division();
    const double kept = leads(division.team()) ? std::pow(seen_ / seen, options_.forgetting) : 0;
    // Sums that a cancelled step began are dropped, and older ones are brought to an end.
    const bool first = !gram_.defined();
    const at::Tensor gram = first ? zero_gram(dictionary) : gram_.mul_(kept);
    const at::Tensor targets = first ? at::zeros_like(dictionary) : targets_.mul_(kept);
    finish_by(nullptr, [&] { add_sums(division.own(codes), samples.own(), gram, targets); });
    for (const at::Tensor& sums : {gram, targets}) division.sum(sums);

    // Each atom is held back by one typical use of itself. Otherwise a rare atom, whose sums have been forgotten, would
    // jump to fit the first tiny entry that noise gives it. It is held back further by what the codes leave, which is
    // noise to the update: this is a Gaussian prior around the atom, and without it a batch is overfitted.
    constexpr double kPriorPrecision = 13;  // The atom is taken to be within about 0.28 radians.
    const double typical_use = codes.entries() > 0 ? codes.values.square().mean().item<double>() : 0;
    const double noise = options_.bold ? 0 : std::pow(coding.rms_residual(), 2);
    const double inertia = typical_use + kPriorPrecision * noise;
    const auto restore = c10::make_scope_exit([&, usage = gram.diagonal().clone()] { gram.diagonal().copy_(usage); });
    gram.diagonal().add_(inertia);
    const at::Tensor atoms = descend_coordinates(gram, targets.add(dictionary, inertia), layer);
    std::tie(gram_, targets_, seen_) = std::tuple(gram, targets, seen);
    return atoms;
  }

  void forget(const at::Tensor& atoms) override {
    gram_.index_fill_(0, atoms, 0).index_fill_(1, atoms, 0);
    targets_.index_fill_(0, atoms, 0);
  }

  void exchange(State& state) override {
    state("gram", gram_);
    state("targets", targets_);
    state("seen", seen_);
  }

 private:
  OnlineOptions options_;
  at::Tensor gram_;
  at::Tensor targets_;
  double seen_ = 0;
};

class GradientUpdate final : public UpdateStep {
 public:
  at::Tensor update(const Layer& layer, const Source& samples, const Coding& coding) override {
    const at::Tensor& dictionary = layer.atoms;
    const SparseCodes& codes = coding.codes;
    const SparseCodes own = samples.division().own(codes);
    const at::Tensor descent = own.rows() > 0 ? reconstruct(own.transposed(), own_residuals(dictionary, samples, codes))
                                              : at::zeros_like(dictionary);
    samples.division().sum(descent);
    const auto curvature = reconstruct(codes, descent).square().sum().item<double>();
    if (!(curvature > 0)) return dictionary.clone();
    // The full step fits one batch, so a batch with few uses of each atom gets a part of it.
    const double uses = static_cast<double>(codes.entries()) / static_cast<double>(codes.atoms);
    uses_ += uses;
    const double share = uses / (uses + kNoisyUses * std::sqrt(1 + uses_ / kSteadyUses));
    return dictionary.add(descent, share * descent.square().sum().item<double>() / curvature);
  }

  void exchange(State& state) override { state("uses", uses_); }

 private:
  static constexpr double kNoisyUses = 5;
  static constexpr double kSteadyUses = 100;

  double uses_ = 0;  // Of the average atom.
};

}  // namespace

at::Tensor weighted_least_squares(const Layer& layer, const Source& samples, const Coding& coding,
                                  const at::Tensor& factors) {
  const at::Tensor scales = factors.to(layer.atoms.dtype());
  const Source weighted =
      samples.map_entries([&](const at::Tensor& values, const at::Tensor& rows) { return values * scales.take(rows); });
  Coding scaled = coding;
  scaled.codes.values = coding.codes.values * scales.index_select(0, coding.codes.entry_rows());
  return LeastSquaresUpdate().update(layer, weighted, scaled);
}

std::unique_ptr<UpdateStep> least_squares_update() { return std::make_unique<LeastSquaresUpdate>(); }
std::unique_ptr<UpdateStep> robust_update(double minor) { return std::make_unique<RobustUpdate>(minor); }
std::unique_ptr<UpdateStep> ksvd_update(bool nonnegative) { return std::make_unique<KsvdUpdate>(nonnegative); }
std::unique_ptr<UpdateStep> online_update(const OnlineOptions& options) {
  return std::make_unique<OnlineUpdate>(options);
}
std::unique_ptr<UpdateStep> gradient_update() { return std::make_unique<GradientUpdate>(); }

}  // namespace ds2p::internal
