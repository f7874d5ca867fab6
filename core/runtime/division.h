#pragma once

#include <cstdint>

#include <ds2p/core/runtime/team.h>
#include <ds2p/core/sparse_codes.h>

namespace ds2p::internal {

/// Which process of a team reads which of n rows. A pass works on its `own` rows, and then either takes the `sum` of
/// what it added up, or puts the `whole` of its results together. With no team, all three do nothing.
class Division {
 public:
  Division() = default;
  /// Equal runs of rows, in the order of the ranks.
  Division(const TeamPointer& team, int64_t rows);

  /// Of the rows that `indices` [m] int64 names, each of which keeps its process.
  [[nodiscard]] Division subset(const at::Tensor& indices) const;

  [[nodiscard]] const TeamPointer& team() const { return team_; }
  /// With a team: this process's rows, ascending, [own] int64.
  [[nodiscard]] const at::Tensor& positions() const { return positions_; }
  /// The row that is this process's `own_row`-th.
  [[nodiscard]] int64_t position(int64_t own_row) const;
  /// With a team: where each of the rows `indices` [m] int64 is among this process's, or undefined if one is not.
  [[nodiscard]] at::Tensor own_places(const at::Tensor& indices) const;

  /// [n, …] -> [own, …]
  [[nodiscard]] at::Tensor own(const at::Tensor& rows) const;
  [[nodiscard]] SparseCodes own(const SparseCodes& codes) const;
  /// [own, …] -> [n, …]
  [[nodiscard]] at::Tensor whole(const at::Tensor& rows) const;
  [[nodiscard]] SparseCodes whole(const SparseCodes& codes) const;

  /// In place.
  void sum(const at::Tensor& values) const;
  /// Every process's `rows` [m, …], in the order of the ranks.
  [[nodiscard]] at::Tensor gather(const at::Tensor& rows) const;

 private:
  void assign(const at::Tensor& owners);

  TeamPointer team_;
  at::Tensor owners_;     // [n] int32
  at::Tensor positions_;  // [own] int64
  at::Tensor places_;     // [n] int64: each row's place once gathered. Undefined if that is its own.
  int64_t first_ = 0;     // The place of this process's first row.
};

}  // namespace ds2p::internal
