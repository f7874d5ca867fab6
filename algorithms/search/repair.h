/// Trades the atoms that the samples would miss least for those that they lack most. That merges duplicates, splits
/// atoms that cover two, and finds missing ones.
#pragma once

#include <ds2p/algorithms/coding/budget_fit.h>
#include <ds2p/core/random.h>

namespace ds2p::internal {

enum class Temper : uint8_t {
  /// An atom must earn its place on more than one sample, and yields to any candidate that does more. One that
  /// is not worth its `atom_price` becomes a zero row, until a candidate needs the place.
  kBold,
  /// An atom yields only to a candidate that does more, for several samples that noise does not account for.
  kCautious,
};

/// How far an atom must lower the sum of squared residuals to be more than a fit to noise: by what noise can
/// leave of one sample, but by no more than an entry that is clear of any noise.
[[nodiscard]] double atom_price(const BudgetFit& fit, const CodeBudget& budget);

struct Repair {
  at::Tensor dictionary;  ///< After the trades.
  double challenge = 0;   ///< The best candidate's worth, over what it needed to replace the weakest atom.
};

/// dictionary [atoms, features] with unit or zero rows, samples [n, features] and their fit.
[[nodiscard]] Repair repair(const at::Tensor& dictionary, const Source& samples, const BudgetFit& fit,
                            const CodeBudget& budget, Temper temper, Random random);

}  // namespace ds2p::internal
