#include <ds2p/algorithms/search/repair.h>

#include <algorithm>
#include <cmath>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/search/candidates.h>
#include <ds2p/algorithms/updates/outliers.h>
#include <ds2p/core/linalg/overlaps.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/kernels/ops/tensor_views.h>

namespace ds2p::internal {
namespace {

// One atom in this many is tried without.
constexpr int64_t kTriedShare = 6;
constexpr int64_t kCandidates = 128;

struct Loss {
  int64_t atom;
  double total;   // How far the sum of squared residuals rises without it.
  double shared;  // The same without its best sample, since any atom can fit one.
};

// Sums `by_entry` for each atom: [atoms, 2] float64, with a `Loss`'s two numbers.
at::Tensor by_atom(const SparseCodes& codes, const at::Tensor& by_entry) {
  const at::Tensor none = at::zeros({codes.atoms}, at::kDouble);
  const at::Tensor atoms = codes.indices.to(at::kLong);
  const at::Tensor amounts = by_entry.to(at::kDouble);
  const at::Tensor sums = none.scatter_add(0, atoms, amounts);
  return at::stack({sums, sums - none.scatter_reduce(0, atoms, amounts, "amax")}, 1);
}

struct Neighbours {
  at::Tensor near;    // [atoms] int64: the atom that could best cover for each.
  at::Tensor unique;  // [atoms] float64: about what share of each atom's energy its neighbours leave.
};

// An atom that two others add up to may be of no use, or it may be one of many such true atoms, which would then be all
// that is ever tried. So the second neighbour counts only `by_two`.
Neighbours neighbours_of(const at::Tensor& dictionary, bool nonnegative, bool by_two) {
  const auto [overlaps, places] = largest_overlaps(dictionary, 1, nonnegative);
  at::Tensor both = overlaps;
  if (by_two) {
    const at::Tensor nearest = dictionary.index_select(0, places.squeeze(1));
    const at::Tensor rest = dictionary - nearest * (dictionary * nearest).sum(1, /*keepdim=*/true);
    both = at::cat({overlaps, std::get<0>(largest_overlaps(dictionary, 1, nonnegative, rest))}, 1);
  }
  return {places.squeeze(1),
          (1 - both.to(at::kDouble).relu().square().sum(1)).clamp_min(rounding_level(dictionary.scalar_type()))};
}

// The zero rows, and the atoms that would be missed least if each user turned to their neighbours. None goes with the
// one that would cover for it.
std::vector<int64_t> likely_weakest(const at::Tensor& dictionary, const SparseCodes& codes,
                                    const Neighbours& neighbours) {
  const at::Tensor parked = dictionary.norm(2, 1) == 0;
  const at::Tensor guesses = by_atom(codes, codes.values.square()).select(1, 1) * neighbours.unique;
  const at::Tensor order = guesses.masked_fill(parked, -1).argsort(/*stable=*/true);

  const int64_t count = parked.sum().item<int64_t>() + ceil_div(codes.atoms, kTriedShare);
  std::vector<bool> chosen(codes.atoms);
  std::vector<int64_t> atoms;
  for (const int64_t atom : std::span(order.const_data_ptr<int64_t>(), order.numel())) {
    if (std::ssize(atoms) == count) break;
    if (chosen[neighbours.near.const_data_ptr<int64_t>()[atom]]) continue;
    chosen[atom] = true;
    atoms.push_back(atom);
  }
  return atoms;
}

// Codes the users of the weakest atoms without any of them. A sample's loss is shared among those that it used, by how
// much of each no neighbour has.
std::vector<Loss> losses_of_weakest(const at::Tensor& dictionary, const Source& samples, const BudgetFit& fit,
                                    const CodeBudget& budget, Random& random) {
  const Coding& coding = fit.coding;
  const Neighbours neighbours = neighbours_of(dictionary, budget.nonnegative, random.sign() > 0);
  const std::vector<int64_t> atoms = likely_weakest(dictionary, coding.codes, neighbours);
  const at::Tensor tried = at::zeros({dictionary.size(0)}, at::kBool).index_fill_(0, at::tensor(atoms), 1);
  const SparseCodes lost = coding.codes.filter(tried.index_select(0, coding.codes.indices));
  const at::Tensor users = lost.offsets.diff().nonzero().squeeze(1);
  // A private atom may only be making up for the coder.
  const at::Tensor is_private = (fit.uses() < kVouchingUses).index_select(0, lost.indices);
  const at::Tensor hard = lost.filter(is_private).select(users).offsets.diff().nonzero().squeeze(1);
  const at::Tensor others = dictionary * ~tried.unsqueeze(1);
  const Source their = samples.subset(users);
  Coding without = recode_hard(others, their, budget, pruned_omp(others, their, budget), hard, fit.tolerance / 2);
  if (fit.cutoff > 0) without = at_own_lengths(others, their, budget, without, fit.cutoff, fit.tolerance);

  const at::Tensor before = coding.costs(fit.cutoff);
  const at::Tensor rises = (before.index_put({users}, without.costs(fit.cutoff)) - before).relu();
  const at::Tensor rows = lost.entry_rows();
  const at::Tensor energies = lost.values.to(at::kDouble).square() * neighbours.unique.index_select(0, lost.indices);
  const at::Tensor per_energy = rises / at::zeros_like(rises).index_add_(0, rows, energies);
  const at::Tensor sums = by_atom(lost, energies * per_energy.index_select(0, rows));
  const auto values = sums.accessor<double, 2>();
  std::vector<Loss> losses;
  losses.reserve(atoms.size());
  for (const int64_t atom : atoms) losses.push_back({atom, values[atom][0], values[atom][1]});
  return losses;
}

// Hands out the candidates, the best first, each counting only what the earlier ones have not gained.
class Ranking {
 public:
  Ranking(const at::Tensor& gains, Temper temper)
      : gains_(matrix_view<const float>(gains)), temper_(temper), taken_(gains.size(1)) {
    for (int64_t c = 0; c < gains.size(0); ++c) queue_.emplace(worth(c), c);
  }

  // Worths only fall, so a candidate that still leads once it is brought up to date is the best.
  std::pair<double, int64_t> take() {
    while (!queue_.empty()) {
      const int64_t c = queue_.top().second;
      queue_.pop();
      const double now = worth(c);
      if (queue_.empty() || now >= queue_.top().first) {
        std::ranges::transform(taken_, std::span(gains_.row(c), taken_.size()), taken_.begin(), std::ranges::max);
        return {now, c};
      }
      queue_.emplace(now, c);
    }
    return {0, 0};
  }

 private:
  [[nodiscard]] double worth(int64_t candidate) const {
    const float* gains = gains_.row(candidate);
    float total = 0;
    float best = 0;
#pragma omp simd reduction(+ : total) reduction(max : best)
    for (size_t i = 0; i < taken_.size(); ++i) {
      const float fresh = std::max(gains[i] - taken_[i], 0.0F);
      total += fresh;
      best = std::max(best, fresh);
    }
    if (temper_ == Temper::kBold) return total;
    return total > 2 * best ? total - best : 0;
  }

  cpu::MatrixView<const float> gains_;
  Temper temper_;
  std::vector<float> taken_;
  std::priority_queue<std::pair<double, int64_t>> queue_;
};

}  // namespace

double atom_price(const BudgetFit& fit, const CodeBudget& budget) {
  return std::pow(std::max(std::min(fit.tolerance, clear_entry(budget)), kMinorResidual), 2);
}

Repair repair(const at::Tensor& dictionary, const Source& samples, const BudgetFit& fit, const CodeBudget& budget,
              Temper temper, Random random) {
  const bool bold = temper == Temper::kBold;
  const at::Tensor needy = bold ? (fit.coding.residuals > kExplainedResidual).nonzero().squeeze(1) : fit.unexplained();
  if (needy.numel() == 0 && !bold) return {dictionary};
  const Candidates candidates = needy.numel() == 0
                                    ? Candidates{{}, at::empty({0, 0}, at::kFloat)}
                                    : mine_candidates(dictionary, samples.subset(needy), fit.coding.select(needy),
                                                      kCandidates, budget.nonnegative, random);
  std::vector<Loss> losses = losses_of_weakest(dictionary, samples, fit, budget, random);
  const auto counted = bold ? &Loss::shared : &Loss::total;
  std::ranges::stable_sort(losses, {}, [&](const Loss& loss) { return std::pair(loss.*counted, loss.total); });

  Repair result{dictionary.clone()};
  const double price = atom_price(fit, budget);
  Ranking ranking(candidates.gains, temper);
  bool trading = true;
  for (const Loss& loss : losses) {
    const auto [worth, candidate] = trading ? ranking.take() : std::pair<double, int64_t>();
    const double challenge = worth / std::max(loss.*counted, price);
    result.challenge = std::max(result.challenge, challenge);
    if (challenge > 1) {
      result.dictionary[loss.atom] = candidates.atoms[candidate];
    } else {
      trading = false;
      if (bold && loss.total < price) result.dictionary[loss.atom].zero_();
    }
  }
  return result;
}

}  // namespace ds2p::internal
