/// How near a learnt model is to the true one. An atom's error is the sine of its angle to the true atom that it is
/// matched with, one to one and up to sign; a true atom with no match has error 1.
#pragma once

#include <optional>
#include <vector>

#include <ds2p/core/model.h>

namespace ds2p {

struct AtomErrors {
  Span span;
  double worst = 1;
  double median = 1;
  double found = 0;  ///< The share of true atoms matched with |cos| > 0.99.

  static void describe(auto& field) {
    field("span", &AtomErrors::span, Any{}, "The layers that were compared, as one product.");
    field("worst", &AtomErrors::worst, Any{}, "The largest error of an atom.");
    field("median", &AtomErrors::median, Any{}, "The median error.");
    field("found", &AtomErrors::found, Any{}, "The share of true atoms that were found.");
  }
};

struct Recovery {
  std::vector<AtomErrors> layers;     ///< One for each learnt dictionary, the deepest first.
  std::optional<AtomErrors> product;  ///< Of all of them, if there are several.
  at::Tensor order;                   ///< [true deepest atoms] int64: each one's learnt atom, or −1.
  at::Tensor signs;                   ///< [true deepest atoms] float64: ±1, or 0.
};

/// Matches from the outermost layer inward, carrying each layer's order and signs to the columns of the next. Where the
/// layer above has another atom count than the truth, those columns cannot be compared, and the products are.
/// A model with one dictionary and no spans is compared with the truth's whole product.
[[nodiscard]] Recovery score_recovery(const Model& learnt, const Dictionaries& truth);

/// The cosine between a step, from the unit atoms `before` to those `after`, and the way from `before` to their matches
/// in `truth`: 1 if it heads straight there. All are [atoms, features].
[[nodiscard]] double step_correlation(const at::Tensor& before, const at::Tensor& after, const at::Tensor& truth);

/// Missed plus spurious entries of `codes` [n, learnt atoms], as a share of those of `true_codes` [n, true atoms].
/// A wrong sign is both. Entries below a hundredth of their row's largest are ignored.
[[nodiscard]] double support_error(const at::Tensor& codes, const at::Tensor& true_codes, const Recovery& recovery);

}  // namespace ds2p
