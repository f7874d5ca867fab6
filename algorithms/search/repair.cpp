#include <ds2p/algorithms/search/repair.h>

#include <algorithm>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/search/candidates.h>
#include <ds2p/core/linalg/overlaps.h>
#include <ds2p/kernels/ops/tensor_views.h>

namespace ds2p::internal {
namespace {

// As shares of the atoms: how many are tried without, and the most that one repair trades or considers.
constexpr int64_t kTriedShare = 6;
constexpr int64_t kTradedShare = 16;
constexpr int64_t kMinedShare = 8;
constexpr int64_t kLeastCandidates = 64;
constexpr int64_t kMostCandidates = 256;
// Atoms this near cover for each other, so only one of them may go at a time.
constexpr double kNear = 0.75;
// A bold trade may lose at first, since the candidate has not been fitted yet.
constexpr double kBoldness = 1.5;
// An atom's price is a few samples' squared noise, and well below the square of one coefficient.
constexpr double kPriceInNoise = 4;
constexpr double kLeastPrice = 1e-3;
constexpr double kMostPrice = 0.05;
constexpr double kNothingToGain = 1e-3;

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

// The zero rows, and the atoms that would be missed least if each user turned to the nearest atom. No two are near.
std::vector<int64_t> likely_weakest(const at::Tensor& dictionary, const SparseCodes& codes, bool nonnegative) {
  const auto [overlaps, neighbours] = largest_overlaps(dictionary, 1, nonnegative);
  const at::Tensor cosines = overlaps.squeeze(1);
  const at::Tensor parked = dictionary.norm(2, 1) == 0;
  const at::Tensor guesses = by_atom(codes, codes.values.square()).select(1, 1) * (1 - cosines.relu().square());
  const at::Tensor order = guesses.masked_fill(parked, -1).argsort(/*stable=*/true);
  const at::Tensor near = at::where(cosines > kNear, neighbours.squeeze(1), at::arange(codes.atoms));
  const int64_t count = parked.sum().item<int64_t>() + ceil_div(codes.atoms, kTriedShare);
  std::vector<bool> chosen(codes.atoms);
  std::vector<int64_t> atoms;
  for (const int64_t atom : std::span(order.const_data_ptr<int64_t>(), order.numel())) {
    if (std::ssize(atoms) == count) break;
    if (chosen[near.const_data_ptr<int64_t>()[atom]]) continue;
    chosen[atom] = true;
    atoms.push_back(atom);
  }
  return atoms;
}

// Codes the users of the weakest atoms without any of them. A sample's loss is shared among those that it used.
std::vector<Loss> losses_of_weakest(const at::Tensor& dictionary, const Source& samples, const BudgetFit& fit,
                                    const CodeBudget& budget) {
  const Coding& coding = fit.coding;
  const std::vector<int64_t> atoms = likely_weakest(dictionary, coding.codes, budget.nonnegative);
  const at::Tensor tried = at::zeros({dictionary.size(0)}, at::kBool).index_fill_(0, at::tensor(atoms), 1);
  const SparseCodes lost = coding.codes.filter(tried.index_select(0, coding.codes.indices));
  const at::Tensor users = lost.offsets.diff().nonzero().squeeze(1);
  // A private atom may only be making up for the coder.
  const at::Tensor is_private = (fit.uses() < kVouchingUses).index_select(0, lost.indices);
  const at::Tensor hard = lost.filter(is_private).select(users).offsets.diff().nonzero().squeeze(1);
  const at::Tensor others = dictionary * ~tried.unsqueeze(1);
  const Source their = samples.subset(users);
  const at::Tensor without =
      recode_hard(others, their, budget, pruned_omp(others, their, budget), hard, fit.tolerance / 2).residuals;
  const at::Tensor rises = (coding.residuals.index_put({users}, without).square() - coding.residuals.square()).relu();
  const at::Tensor rows = lost.entry_rows();
  const at::Tensor energies = lost.values.to(at::kDouble).square();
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
    if (temper_ == Temper::kBold) return kBoldness * total;
    return total > 2 * best ? total - best : 0;
  }

  cpu::MatrixView<const float> gains_;
  Temper temper_;
  std::vector<float> taken_;
  std::priority_queue<std::pair<double, int64_t>> queue_;
};

}  // namespace

double atom_price(const BudgetFit& fit) {
  return std::clamp(kPriceInNoise * fit.noise * fit.noise, kLeastPrice, kMostPrice);
}

Repair repair(const at::Tensor& dictionary, const Source& samples, const BudgetFit& fit, const CodeBudget& budget,
              Temper temper, Random random) {
  const bool bold = temper == Temper::kBold;
  const at::Tensor needy = bold ? (fit.coding.residuals > kNothingToGain).nonzero().squeeze(1) : fit.unexplained();
  if (needy.numel() == 0 && !bold) return {dictionary};
  const int64_t atoms = dictionary.size(0);
  const Candidates candidates =
      needy.numel() == 0 ? Candidates{{}, at::empty({0, 0}, at::kFloat)}
                         : mine_candidates(dictionary, samples.subset(needy), fit.coding.select(needy),
                                           std::clamp(atoms / kMinedShare, kLeastCandidates, kMostCandidates),
                                           budget.nonnegative, random);
  std::vector<Loss> losses = losses_of_weakest(dictionary, samples, fit, budget);
  const auto counted = bold ? &Loss::shared : &Loss::total;
  std::ranges::stable_sort(losses, {}, [&](const Loss& loss) { return std::pair(loss.*counted, loss.total); });

  Repair result{dictionary.clone()};
  const double price = atom_price(fit);
  Ranking ranking(candidates.gains, temper);
  int64_t trades_left = std::max<int64_t>(atoms / kTradedShare, 2);
  for (const Loss& loss : losses) {
    const auto [worth, candidate] = trades_left > 0 ? ranking.take() : std::pair<double, int64_t>();
    const double challenge = worth / std::max(loss.*counted, price);
    result.challenge = std::max(result.challenge, challenge);
    if (challenge > 1) {
      result.dictionary[loss.atom] = candidates.atoms[candidate];
      --trades_left;
    } else {
      trades_left = 0;
      if (bold && loss.total < price) result.dictionary[loss.atom].zero_();
    }
  }
  return result;
}

}  // namespace ds2p::internal
