#include <ds2p/analysis/verdict/missing_atoms.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/algorithms/search/candidates.h>
#include <ds2p/algorithms/updates/updates.h>
#include <ds2p/core/layers.h>
#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/linalg/overlaps.h>
#include <ds2p/core/linalg/rows.h>

namespace ds2p::internal {
namespace {

// The candidates that gain most, each counting only what the earlier ones have not, and not its best sample.
at::Tensor best_candidates(const Candidates& candidates, int64_t count) {
  at::Tensor gains = candidates.gains;
  std::vector<at::Tensor> atoms;
  while (std::ssize(atoms) < count) {
    const auto best = (gains.sum(1) - gains.amax(1)).argmax().item<int64_t>();
    atoms.push_back(candidates.atoms[best]);
    gains = (gains - gains[best]).relu_();
  }
  return at::stack(atoms);
}

Hearing without(Hearing hearing, const at::Tensor& atoms) {
  Explanation& all = hearing.explanation;
  const SparseCodes leaning = all.coding.codes.filter(atoms.index_select(0, all.coding.codes.indices));
  const at::Tensor users = leaning.offsets.diff().nonzero().squeeze(1);
  hearing.dictionary = hearing.dictionary * ~atoms.unsqueeze(1);
  if (users.numel() == 0) return hearing;
  const Explanation anew =
      explain(hearing.dictionary, hearing.samples.index_select(0, users), hearing.budget, hearing.noise);
  all = {all.coding.replace(users, anew.coding), all.explained.index_copy(0, users, anew.explained)};
  return hearing;
}

}  // namespace

at::Tensor uses_of(const SparseCodes& codes) { return codes.indices.bincount({}, codes.atoms); }

at::Tensor duplicates_among(const at::Tensor& atoms, const at::Tensor& uses, bool nonnegative) {
  constexpr double kSame = 0.99;
  const at::Tensor order = uses.argsort(/*stable=*/true, 0, /*descending=*/true);
  return at::empty({atoms.size(0)}, at::kBool)
      .index_copy_(0, order, overlaps_with_earlier(atoms.index_select(0, order), nonnegative) > kSame);
}

Hearing without_spares(const Hearing& hearing) {
  // A spare atom gets a few users by chance, such as those with two atoms whose plane it lies in.
  constexpr double kChanceShare = 0.25;
  const Explanation& before = hearing.explanation;
  const at::Tensor uses = uses_of(before.sound_codes());
  const at::Tensor rare = uses < kVouchingUses;
  const at::Tensor usual = uses.square().sum() / uses.sum();
  const at::Tensor suspects =
      rare | (uses < kChanceShare * usual) | duplicates_among(hearing.dictionary, uses, hearing.budget.nonnegative);
  const Hearing lean = without(hearing, suspects);
  const Explanation& after = lean.explanation;
  const at::Tensor worse =
      before.explained &
      (~after.explained | (after.lengths() > before.lengths().clamp_min(hearing.budget.sparsity) + 1));
  const at::Tensor missed = uses_of(before.coding.codes.select(worse.nonzero().squeeze(1)));
  const at::Tensor needed = suspects & (missed >= kVouchingUses) & (2 * missed > uses);
  return needed.any().item<bool>() ? without(hearing, suspects & ~needed) : lean;
}

Explanation explain_made_up(const Hearing& hearing) {
  constexpr int64_t kCopies = 3;
  const auto& [dictionary, samples, budget, noise, real] = hearing;
  const SparseCodes sound = real.sound_codes();
  // A sample that is not explained is taken to hold as many entries as its energy comes to.
  const at::Tensor by_energy = (samples.square().sum(1) / sound.values.square().mean()).round_();
  const at::Tensor lengths =
      at::where(real.explained, real.lengths(),
                by_energy.clamp(budget.sparsity, std::max(budget.sparsity, dictionary.size(1))).to(at::kLong))
          .repeat({kCopies});
  const at::Tensor offsets = at::constant_pad_nd(lengths, {1, 0}).cumsum(0);
  const auto dealt = [&, count = offsets[-1].item<int64_t>()](const at::Tensor& entries, std::string_view purpose) {
    return entries.index_select(0, permutation(count, Random(0, purpose)) % sound.entries());
  };
  const SparseCodes codes{offsets, dealt(sound.indices, "made-up atoms"), dealt(sound.values, "made-up values"),
                          sound.atoms};
  const at::Tensor errors = normal_rows(at::arange(codes.rows()), dictionary.size(1), 0, "made-up noise");
  return explain(dictionary, reconstruct(codes, dictionary).add_(errors.to(dictionary.dtype()), noise.deviation),
                 budget, noise);
}

int64_t users_of_a_new_atom(const Hearing& hearing) {
  constexpr int64_t kMined = 128;
  constexpr int64_t kTried = 4;
  constexpr int kRounds = 8;
  // The sum of two atoms saves one entry by chance.
  constexpr int64_t kLeastSaved = 2;
  const auto& [dictionary, samples, budget, noise, real] = hearing;
  const at::Tensor hard = (~real.explained | (real.lengths() > budget.sparsity + 1)).nonzero().squeeze(1);
  if (hard.numel() < kVouchingUses) return 0;
  // At unit norm, so that no wild sample leads.
  const at::Tensor signals = unit_rows(samples.index_select(0, hard));
  at::Tensor added = best_candidates(mine_candidates(dictionary, signals, pruned_omp(dictionary, signals, budget),
                                                     kMined, budget.nonnegative, Random(0, "new atoms")),
                                     kTried);
  const int64_t known = dictionary.size(0);
  for (int round = 0; round < kRounds; ++round) {
    const at::Tensor all = at::cat({dictionary, added});
    const Coding coding = pruned_omp(all, signals, budget);
    SparseCodes own = coding.codes.filter(coding.codes.indices >= known);
    own = {own.offsets, own.indices - known, own.values, kTried};
    // Each sample pulls less the worse it is fitted, so the atoms settle on those that they can explain.
    const at::Tensor weights = (coding.residuals.square() + std::pow(noise.tolerance, 2)).reciprocal().to(all.dtype());
    const at::Tensor entries = own.to_dense();
    const at::Tensor weighted = (entries * weights.unsqueeze(1)).t();
    const at::Tensor steps =
        weighted.mm(residuals_of(all, signals, coding.codes)) / (weighted * entries.t()).sum(1, true);
    added = unit_rows(added + steps.nan_to_num_(0));
  }
  const Explanation after = explain(at::cat({dictionary, added}), samples.index_select(0, hard), budget, noise);
  const at::Tensor before = real.lengths().masked_fill(~real.explained, dictionary.size(1)).index_select(0, hard);
  const at::Tensor helped =
      after.explained & (after.lengths() <= budget.sparsity + 1) & (after.lengths() + kLeastSaved <= before);
  return after.coding.codes.select(helped.nonzero().squeeze(1))
      .indices.bincount({}, known + kTried)
      .slice(0, known)
      .max()
      .item<int64_t>();
}

bool unexplained_are_junk(const Hearing& hearing) {
  constexpr double kAlike = 0.9;
  const auto left = [&](const at::Tensor& rows) {
    return pruned_omp(hearing.dictionary, unit_rows(rows), hearing.budget).residuals.median().item<double>();
  };
  const at::Tensor noise = normal_rows(at::arange(Source::kBlockRows), hearing.samples.size(1), 0, "junk");
  return left(hearing.samples.index({~hearing.explanation.explained})) >=
         kAlike * left(noise.to(hearing.samples.dtype()));
}

Refitting try_refitting(const Hearing& hearing) {
  constexpr int64_t kMostAtoms = 8192;  // Past this, their Gram matrix costs too much.
  const at::Tensor& atoms = hearing.dictionary;
  if (atoms.size(0) > kMostAtoms) return {0, atoms.new_zeros({atoms.size(0)})};
  const at::Tensor rows = hearing.explanation.explained.nonzero().squeeze(1);
  const Coding before = hearing.explanation.coding.select(rows);
  const Source explained = Source(hearing.samples).subset(rows);
  const at::Tensor refitted = unit_rows(least_squares_update()->update({atoms}, explained, before));
  const Coding after = refit_all(refitted, explained, before.codes, hearing.budget.nonnegative);
  return {1 - std::pow(after.rms_residual() / before.rms_residual(), 2) - 1.5 * atoms.size(0) / rows.numel(),
          (refitted - atoms).norm(2, 1)};
}

}  // namespace ds2p::internal
