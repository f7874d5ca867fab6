/// Signs that a dictionary lacks an atom. With coherent atoms or long codes no coder explains every sample, so a miss
/// is not such a sign by itself.
#pragma once

#include <ds2p/analysis/verdict/explanation.h>

namespace ds2p::internal {

/// What the samples make of a dictionary [atoms, features].
struct Hearing {
  at::Tensor dictionary;
  at::Tensor samples;  ///< [n, features], with an rms norm of 1.
  CodeBudget budget;
  NoiseLevel noise;
  Explanation explanation;
};

/// How many rows use each atom: [atoms] int64.
[[nodiscard]] at::Tensor uses_of(const SparseCodes& codes);

/// The atoms [atoms, features] that are all but the same as one with more `uses` [atoms]: [atoms] bool.
[[nodiscard]] at::Tensor duplicates_among(const at::Tensor& atoms, const at::Tensor& uses, bool nonnegative);

/// With zero rows for the atoms that the samples can do without, and for those that only one or two need: an atom of
/// its own explains any sample.
[[nodiscard]] Hearing without_spares(const Hearing& hearing);

/// The same hearing of made-up samples that the atoms do explain, three for each real one: codes as long, with the same
/// entries dealt out anew, plus noise. What the coder misses there is no fault of the atoms'.
[[nodiscard]] Explanation explain_made_up(const Hearing& hearing);

/// Learns a few more atoms from the samples that are hard to explain, and returns how many of those the best one
/// explains.
[[nodiscard]] int64_t users_of_a_new_atom(const Hearing& hearing);

/// Whether the atoms fit the unexplained samples no better than they fit noise. One that lacks an atom has others.
[[nodiscard]] bool unexplained_are_junk(const Hearing& hearing);

/// What refitting the atoms to the explained samples would do.
struct Refitting {
  /// The share of their squared residual that it removes, beyond the share that each atom takes of any noise. It tells
  /// small errors in all the atoms from noise.
  double systematic_share = 0;
  at::Tensor moves;  ///< [atoms]: how far it turns each.
};
[[nodiscard]] Refitting try_refitting(const Hearing& hearing);

}  // namespace ds2p::internal
