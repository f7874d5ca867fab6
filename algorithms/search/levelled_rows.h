/// The samples of a search. A row mixes the same atoms at any length, but least squares hears a long one above the
/// rest, even if it is junk. So the search sees them all at about the same length, and without their offset.
#pragma once

#include <memory>
#include <optional>

#include <ds2p/algorithms/coding/budget_fit.h>

namespace ds2p::internal {

/// `rows` [n, features] at about the same length, and an rms norm of 1.
[[nodiscard]] Source levelled(const Source& rows);

class LevelledRows {
 public:
  /// `rows` [n, features] are few enough to hold in memory. `offset` says whether to learn one. Left out, it is learnt
  /// once it stands out.
  LevelledRows(Source rows, std::optional<bool> offset);

  /// [features], or undefined.
  [[nodiscard]] const at::Tensor& offset() const { return offset_; }
  /// The rows without the offset, at an rms norm of about 1.
  [[nodiscard]] const Source& samples() const { return samples_; }
  /// Some of them at their own lengths.
  [[nodiscard]] at::Tensor few() const;

  /// Moves the offset, if there is one. `factors` [n] are the square roots of the samples' weights.
  void move_offset(const at::Tensor& dictionary, const Coding& coding, const at::Tensor& factors);
  /// Takes up an offset if it is clear of the noise, and either halves the squared residual or does the work of an atom
  /// that nearly all samples use. That atom then leaves the `fit`.
  void try_offset(const at::Tensor& dictionary, BudgetFit& fit, const at::Tensor& factors);

  void exchange(State& state);

 private:
  void set_offset(const at::Tensor& offset);
  // The atoms and, last, the change of the offset: [atoms + 1, features].
  [[nodiscard]] at::Tensor fit_with_offset(const at::Tensor& dictionary, const Coding& coding,
                                           const at::Tensor& factors) const;

  Source rows_;
  at::Tensor scales_;  // [n] float64
  Source levelled_;
  Source samples_ = levelled_;
  bool may_try_;
  at::Tensor offset_;
};

/// `rows` [n, features] less `offset` [features], unless that is undefined.
[[nodiscard]] Source shifted(const Source& rows, const at::Tensor& offset);
/// Preprocessing that subtracts `offset` [features], or none if that is undefined.
[[nodiscard]] std::shared_ptr<const Preprocessing> subtracting(const at::Tensor& offset);

}  // namespace ds2p::internal
