#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include <ATen/core/Tensor.h>

#include <ds2p/core/random.h>

namespace ds2p {

struct SparseCodes;
namespace internal {
class Division;
}  // namespace internal

/// Signals [size, features] that are read on demand, so they need not fit in memory. A row depends on its index alone,
/// and any thread may read. Copies are cheap and share what they read from.
class Source {
 public:
  /// Rows in one block of a pass over a source. Sums are grouped by block, so this is part of how they round.
  static constexpr int64_t kBlockRows = 256;

  /// indices [n] int64 -> signals [n, features]
  using Reader = std::function<at::Tensor(const at::Tensor& indices)>;

  /// The same, as compressed rows.
  using SparseReader = std::function<SparseCodes(const at::Tensor& indices)>;

  Source(int64_t size, int64_t features, Reader reader);
  /// Signals that are mostly zeros. They read like any others, and a pass that knows of them skips the zeros.
  [[nodiscard]] static Source sparse(int64_t size, int64_t features, SparseReader reader);
  /// Shares the memory of `signals` [size, features], if it is on the CPU.
  Source(const at::Tensor& signals);

  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] int64_t features() const { return features_; }

  /// The results may share the source's memory: do not write to them.
  [[nodiscard]] at::Tensor rows(const at::Tensor& indices) const;
  [[nodiscard]] at::Tensor slice(int64_t begin, int64_t end) const;
  [[nodiscard]] at::Tensor all() const { return slice(0, size_); }

  [[nodiscard]] bool is_sparse() const { return sparse_reader_ != nullptr; }
  /// Only for a sparse source.
  [[nodiscard]] SparseCodes sparse_rows(const at::Tensor& indices) const;
  [[nodiscard]] SparseCodes sparse_slice(int64_t begin, int64_t end) const;
  /// The norm of each row from `begin` up to `end`: [n] float64.
  [[nodiscard]] at::Tensor norms(int64_t begin, int64_t end) const;

  [[nodiscard]] Source subset(const at::Tensor& indices) const;
  /// Of `size` rows, whose places here `places` gives for indices [n] int64. No team divides it.
  [[nodiscard]] Source reindexed(int64_t size, const std::function<at::Tensor(const at::Tensor&)>& places) const;
  /// `count` different rows in random order, or all if there are no more.
  [[nodiscard]] Source sample(int64_t count, Random random) const;
  /// Each read passes through `transform`, which treats rows separately and keeps their shape.
  [[nodiscard]] Source map(std::function<at::Tensor(const at::Tensor&)> transform) const;
  /// `map` for a `transform(values, rows)` of single entries that keeps zeros, so a sparse source stays one. `rows`
  /// holds the row of each value, in a shape that broadcasts to theirs.
  [[nodiscard]] Source map_entries(
      const std::function<at::Tensor(const at::Tensor&, const at::Tensor&)>& transform) const;
  /// The same rows, with this process's own read into memory if they are few enough.
  [[nodiscard]] Source cached() const;

  /// The same rows, for a team that divides each pass over them. Any process can still read any row. Subsets, maps and
  /// caches keep the division.
  [[nodiscard]] Source divided(const internal::Division& division) const;
  [[nodiscard]] Source undivided() const;
  [[nodiscard]] const internal::Division& division() const;
  /// This process's rows.
  [[nodiscard]] Source own() const;
  /// Like `all`, but a team reads them together.
  [[nodiscard]] at::Tensor gathered() const;

 private:
  int64_t size_;
  int64_t features_;
  Reader reader_;
  SparseReader sparse_reader_;
  at::Tensor memory_;
  std::shared_ptr<const internal::Division> division_;  // Null with no team.
  at::Tensor own_memory_;
};

}  // namespace ds2p
