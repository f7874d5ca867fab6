#include <ds2p/analysis/verdict/ambiguity.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/core/layers.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/kernels/ops/tensor_views.h>

namespace ds2p::internal {
namespace {

// A user's entries on the other atoms, over its entry on the one in question.
using Ratios = std::map<int32_t, double>;

// Asks `test(atom, users, uses)` of each atom, with the ratios of its first users and with how often each atom is used.
template <typename Test>
at::Tensor flag_atoms(const SparseCodes& codes, const Test& test) {
  constexpr int64_t kBlockAtoms = 16;
  constexpr int64_t kMostUsers = 256;
  const SparseCodes wide{codes.offsets, codes.indices, codes.values.to(at::kDouble), codes.atoms};
  const SparseCodes transposed = wide.transposed();
  const auto rows = sparse_view<double>(wide);
  const auto columns = sparse_view<double>(transposed);
  const at::Tensor flags = at::zeros({codes.atoms}, at::kBool);
  for_each_block(codes.atoms, kBlockAtoms, [&, flag = flags.data_ptr<bool>()](const Block& block, int /*worker*/) {
    for (int64_t atom = block.begin; atom < block.end; ++atom) {
      std::vector<Ratios> users(std::min(std::ssize(columns.support(atom)), kMostUsers));
      for (size_t use = 0; use < users.size(); ++use) {
        const int32_t row = columns.support(atom)[use];
        for (int64_t entry = rows.offsets[row]; entry < rows.offsets[row + 1]; ++entry) {
          if (rows.indices[entry] != atom)
            users[use][rows.indices[entry]] = rows.values[entry] / columns.row_values(atom)[use];
        }
      }
      flag[atom] = !users.empty() && test(atom, users, columns);
    }
  });
  return flags;
}

// How many of the sorted `ratios` lie in the narrow band that begins at `least`.
int64_t count_from(double least, const std::vector<double>& ratios) {
  constexpr double kBand = 0.3;
  return std::ranges::upper_bound(ratios, least + kBand * std::abs(least)) - std::ranges::lower_bound(ratios, least);
}

// The closest-string problem: a shift, other than none, from which each user differs in no more places than the longest
// has.
class ShiftSearch {
 public:
  ShiftSearch(const std::vector<Ratios>& users, double tolerance, std::function<bool(const Ratios&)> wanted)
      : users_(users), tolerance_(tolerance), wanted_(std::move(wanted)) {}

  // Any shift must take up an entry of a longest user, or that one would grow.
  [[nodiscard]] bool succeeds() {
    const Ratios& longest = *std::ranges::max_element(users_, {}, &Ratios::size);
    radius_ = std::ssize(longest);
    return extend_by(longest);
  }

 private:
  static constexpr int64_t kMostTries = 4096;

  [[nodiscard]] int64_t distance(const Ratios& user) const {
    int64_t places = std::ssize(user);
    for (const auto& [atom, value] : shift_) {
      const auto own = user.find(atom);
      if (own == user.end()) ++places;
      if (own != user.end() && std::abs(own->second - value) <= tolerance_) --places;
    }
    return places;
  }

  bool extend_by(const Ratios& user) {  // NOLINT(misc-no-recursion): no deeper than twice the radius.
    for (const auto& entry : user) {
      if (std::ssize(shift_) == 2 * radius_ || ++tries_ > kMostTries) return false;
      if (!shift_.insert(entry).second) continue;
      const Ratios& farthest = *std::ranges::max_element(users_, {}, [&](const Ratios& one) { return distance(one); });
      if (distance(farthest) <= radius_ ? wanted_(shift_) : extend_by(farthest)) return true;
      shift_.erase(entry.first);
    }
    return false;
  }

  const std::vector<Ratios>& users_;
  double tolerance_;
  std::function<bool(const Ratios&)> wanted_;
  int64_t radius_ = 0;
  Ratios shift_;
  int64_t tries_ = 0;
};

}  // namespace

at::Tensor entangled_atoms(const SparseCodes& codes) {
  constexpr double kNearlyAlways = 0.85;
  constexpr double kLeastSteadyShare = 0.2;
  constexpr double kDeviations = 5;
  constexpr double kLeastTogether = 2 * kVouchingUses;
  return flag_atoms(codes, [samples = codes.rows()](int64_t /*atom*/, const std::vector<Ratios>& users,
                                                    cpu::SparseView<double> uses) {
    std::map<int32_t, std::vector<double>> by_partner;
    std::vector<double> all;
    for (const Ratios& user : users) {
      for (const auto& [partner, ratio] : user) all.push_back(by_partner[partner].emplace_back(ratio));
    }
    std::ranges::sort(all);
    const auto count = static_cast<double>(users.size());
    return std::ranges::any_of(by_partner, [&](auto& together) {
      std::vector<double>& ratios = together.second;
      if (ratios.size() < kLeastTogether) return false;
      if (ratios.size() >= kNearlyAlways * count) return true;
      std::ranges::sort(ratios);
      const double band = std::ranges::max(ratios, {}, [&](double least) { return count_from(least, ratios); });
      const auto steady = static_cast<double>(count_from(band, ratios));
      // The atom's other partners show how likely that band is.
      const double likely = (count_from(band, all) - steady + 1) / (all.size() - ratios.size() + 1.0);
      const double chance = likely * count * uses.support(together.first).size() / samples;
      return steady >=
             std::max(kLeastSteadyShare * count, 2 * chance + kDeviations * std::sqrt(chance) + kLeastTogether);
    });
  });
}

Replaceable replaceable_atoms(const at::Tensor& atoms, const SparseCodes& users, double tolerance) {
  // Adding unrelated atoms makes one longer. Taking them out of one that holds them makes it shorter.
  constexpr double kClearlyLonger = 1.1;
  const auto flags = [&](double longest) {
    return flag_atoms(users, [&](int64_t atom, const std::vector<Ratios>& ratios, cpu::SparseView<double> /*uses*/) {
      const auto is_short = [&](const Ratios& shift) {
        const at::Tensor other = atoms[atom].clone();
        for (const auto& [partner, ratio] : shift) other.add_(atoms[partner], ratio);
        return other.norm().item<double>() <= longest * atoms[atom].norm().item<double>();
      };
      // Any amount at all may be added of a partner that every user has.
      const auto is_in_all = [&](const auto& entry) {
        return std::ranges::all_of(ratios, [&](const Ratios& user) { return user.contains(entry.first); });
      };
      return std::ssize(ratios) < kVouchingUses || std::ranges::any_of(ratios.front(), is_in_all) ||
             ShiftSearch(ratios, tolerance, is_short).succeeds();
    });
  };
  return {flags(std::numeric_limits<double>::infinity()), flags(kClearlyLonger)};
}

SparseCodes without_needless(const at::Tensor& atoms, SparseCodes users, const at::Tensor& suspects, double tolerance) {
  constexpr int64_t kMostTried = 64;
  const at::Tensor places = suspects.nonzero().squeeze(1).slice(0, 0, kMostTried);
  at::Tensor others = atoms;
  for (const int64_t atom : std::span(places.const_data_ptr<int64_t>(), places.numel())) {
    const at::Tensor rows = users.entry_rows().masked_select(users.indices == atom);
    if (rows.numel() == 0) continue;
    const at::Tensor signals = reconstruct(users.select(rows), atoms);
    const at::Tensor fewer = others.index_fill(0, at::tensor({atom}), 0);
    const CodeBudget budget{users.offsets.diff().max().item<int64_t>()};
    const Coding coding =
        recode_hard(fewer, signals, budget, pruned_omp(fewer, signals, budget), at::arange(rows.numel()), tolerance);
    if ((coding.residuals > tolerance * signals.norm(2, 1)).any().item<bool>()) continue;
    users = users.replace(rows, coding.codes.filter(coding.codes.values.abs() > tolerance));
    others = fewer;
  }
  return users;
}

}  // namespace ds2p::internal
