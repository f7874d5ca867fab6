#pragma once

#include <cstdint>
#include <span>

#include <ATen/core/Tensor.h>

#include <ds2p/core/source.h>

namespace ds2p {

/// Codes [n, atoms] in compressed sparse rows, on the CPU. Indices ascend within a row, and no stored value is zero.
struct SparseCodes {
  at::Tensor offsets;  ///< [n + 1] int64: row i holds the entries from offsets[i] up to offsets[i + 1].
  at::Tensor indices;  ///< [entries] int32
  at::Tensor values;   ///< [entries] float32 or float64
  int64_t atoms = 0;
  /// [n] each, from an `Encoder` whose preprocessing takes these from each signal. Of the methods below, only those
  /// that pick or join whole rows keep them.
  at::Tensor means = {};
  at::Tensor norms_taken = {};

  [[nodiscard]] static SparseCodes zeros(int64_t rows, int64_t atoms, at::ScalarType dtype);
  [[nodiscard]] static SparseCodes from_dense(const at::Tensor& codes);
  [[nodiscard]] static SparseCodes concatenate(std::span<const SparseCodes> parts);

  [[nodiscard]] int64_t rows() const { return offsets.size(0) - 1; }
  [[nodiscard]] int64_t entries() const { return values.size(0); }
  [[nodiscard]] double mean_nonzeros() const;
  /// The row of each entry: [entries] int64.
  [[nodiscard]] at::Tensor entry_rows() const;
  /// The norm of each row: [n] float64.
  [[nodiscard]] at::Tensor norms() const;
  [[nodiscard]] at::Tensor to_dense() const;
  /// The codes as signals [n, atoms], made dense as they are read.
  [[nodiscard]] Source as_source() const;

  /// The rows from `begin` up to `end`.
  [[nodiscard]] SparseCodes slice(int64_t begin, int64_t end) const;
  /// The rows that `picked` [m] int64 names, in its order.
  [[nodiscard]] SparseCodes select(const at::Tensor& picked) const;
  /// Only the entries where `keep` [entries] bool is set.
  [[nodiscard]] SparseCodes filter(const at::Tensor& keep) const;
  /// Only the `count` largest magnitudes of each row.
  [[nodiscard]] SparseCodes keep_largest(int64_t count) const;
  /// The magnitude above which the rows hold at most `mean` entries on average.
  [[nodiscard]] double cutoff_for(double mean) const;
  /// With the rows that `picked` [m] int64 names taken from `others` [m, atoms].
  [[nodiscard]] SparseCodes replace(const at::Tensor& picked, const SparseCodes& others) const;
  /// [atoms, n]: for each atom, the rows that use it.
  [[nodiscard]] SparseCodes transposed() const;
};

}  // namespace ds2p
