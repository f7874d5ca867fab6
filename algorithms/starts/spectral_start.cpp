#include <ds2p/algorithms/starts/spectral_start.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/random.h>
#include <ds2p/data/rows/bounded_sample.h>

namespace ds2p::internal {
namespace {

// M is a sixth moment, so it needs several times the samples that a fit does.
constexpr int64_t kMoreSamples = 4;
constexpr int64_t kBlockPairs = 32;
constexpr int64_t kLeastPairs = 64;
constexpr int64_t kMostPairs = 256;
constexpr int kPowerPasses = 4;
constexpr int64_t kOjaUpdates = 16;
// A pair passes if its second eigenvalue is below this share of its first.
constexpr double kGap = 0.45;
constexpr double kSameAtom = 0.7;
constexpr int kBarrenRounds = 2;

// The matrices M of some pairs.
class Moments {
 public:
  Moments(const at::Tensor& samples, const at::Tensor& first, const at::Tensor& second, Eigensolver solver)
      : samples_(samples), weights_(first.mm(samples.t()) * second.mm(samples.t())), solver_(solver) {}

  // From `start` [pairs, features], the leading eigenvectors that are orthogonal to `known`, and their eigenvalues.
  [[nodiscard]] std::pair<at::Tensor, at::Tensor> leading(const at::Tensor& start, const at::Tensor& known) const {
    const auto deflated = [&](const at::Tensor& rows) { return unit_rows(rows - known * (rows * known).sum(1, true)); };
    const int64_t count = samples_.size(0);
    at::Tensor vectors = deflated(start);
    if (solver_ == Eigensolver::kPower) {
      for (int pass = 0; pass < kPowerPasses; ++pass) vectors = deflated(apply(vectors, 0, count));
    } else {
      const int64_t batch = ceil_div(count, kOjaUpdates);
      for (int64_t begin = 0; begin < count; begin += batch) {
        const double rate = 2.0 * batch / (begin + batch);
        vectors = deflated(vectors.add(unit_rows(apply(vectors, begin, begin + batch)), rate));
      }
    }
    return {vectors, (apply(vectors, 0, count) * vectors).sum(1)};
  }

 private:
  [[nodiscard]] at::Tensor apply(const at::Tensor& vectors, int64_t begin, int64_t end) const {
    const at::Tensor rows = samples_.slice(0, begin, end);
    return vectors.mm(rows.t()).mul_(weights_.slice(1, begin, end)).mm(rows);
  }

  at::Tensor samples_;
  at::Tensor weights_;
  Eigensolver solver_;
};

class PairSearch {
 public:
  PairSearch(const Source& data, int64_t count, int64_t sparsity, Eigensolver solver, int64_t seed)
      : samples_(bounded_sample(data, kMoreSamples * count, sparsity, seed).all()),
        count_(count),
        sparsity_(sparsity),
        solver_(solver),
        seed_(seed),
        found_(samples_.new_empty({0, data.features()})) {}

  at::Tensor run(const Deadline* deadline) {
    for (int64_t round = 0, barren = 0; found_.size(0) < count_ && barren < kBarrenRounds; ++round) {
      const int64_t before = found_.size(0);
      if (!finish_by(deadline, [&] { try_pairs(Random(seed_, "pairs", round)); })) break;
      barren = found_.size(0) > before ? 0 : barren + 1;
    }
    return found_;
  }

 private:
  // Random pairs seldom share an atom, let alone a new one. So u is a sample that the atoms so far explain badly, and
  // v is one of those that are most like what they leave of it.
  [[nodiscard]] std::pair<at::Tensor, at::Tensor> draw_pairs(Random& random) const {
    const int64_t size = samples_.size(0);
    const int64_t pairs = std::min(std::clamp(count_ - found_.size(0), kLeastPairs, kMostPairs), size);
    const int64_t pool = std::min(size, found_.size(0) == 0 ? pairs : 4 * pairs * count_ / (count_ - found_.size(0)));
    at::Tensor first = samples_.index_select(0, at::tensor(random.choose(pool, size)));
    at::Tensor left = first;
    if (found_.size(0) > 0) {
      const int64_t known = std::max<int64_t>(sparsity_ - 1, 1);
      left = first - reconstruct(omp(found_, first, greedy_options(found_, {sparsity_})), found_);
      const at::Tensor worst = std::get<1>(left.norm(2, 1).topk(pairs));
      first = first.index_select(0, worst);
      left = first - reconstruct(omp(found_, first, greedy_options(found_, {known})), found_);
    }
    const int64_t likely = std::clamp<int64_t>(size * sparsity_ / count_ / 2, 1, size);
    const at::Tensor alike = std::get<1>(left.mm(samples_.t()).abs_().topk(likely, 1));
    std::vector<int64_t> ranks(pairs);
    std::ranges::generate(ranks, [&] { return random.below(likely); });
    const at::Tensor second = samples_.index_select(0, alike.gather(1, at::tensor(ranks).unsqueeze(1)).squeeze(1));
    return {first, second * (left * second).sum(1, true).sign()};
  }

  void try_pairs(Random random) {
    const std::pair<at::Tensor, at::Tensor> pairs = draw_pairs(random);
    const at::Tensor atoms = at::empty_like(pairs.first);
    const at::Tensor ratios = atoms.new_empty({atoms.size(0)});
    for_each_block(atoms.size(0), kBlockPairs, [&](const Block& block, int /*worker*/) {
      const at::Tensor u = pairs.first.slice(0, block.begin, block.end);
      const at::Tensor v = pairs.second.slice(0, block.begin, block.end);
      const Moments moments(samples_, u, v, solver_);
      const auto [vectors, first] = moments.leading(u + v, at::zeros_like(u));
      const at::Tensor second = moments.leading(u + v, vectors).second;
      atoms.slice(0, block.begin, block.end).copy_(vectors * (vectors * u).sum(1, true).sign());
      ratios.slice(0, block.begin, block.end).copy_((second / first).abs());
    });
    const at::Tensor order = ratios.argsort(/*stable=*/true);
    for (const int64_t pair : std::span(order.const_data_ptr<int64_t>(), order.numel())) {
      if (found_.size(0) == count_ || !(ratios[pair].item<double>() < kGap)) break;
      if (!(found_.mv(atoms[pair]).abs() > kSameAtom).any().item<bool>())
        found_ = at::cat({found_, atoms[pair].unsqueeze(0)});
    }
  }

  at::Tensor samples_;
  int64_t count_;
  int64_t sparsity_;
  Eigensolver solver_;
  int64_t seed_;
  at::Tensor found_;
};

}  // namespace

at::Tensor spectral_atoms(const Source& data, int64_t count, int64_t sparsity, Eigensolver solver, int64_t seed,
                          const Deadline* deadline) {
  return PairSearch(data, count, sparsity, solver, seed).run(deadline);
}

}  // namespace ds2p::internal
