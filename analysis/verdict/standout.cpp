#include <ds2p/analysis/verdict/standout.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/core/runtime/division.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/sparse_codes.h>

namespace ds2p::internal {
namespace {

constexpr double kNearlyAll = 0.85;
// A few: one in so many, and no more than a list can hold.
constexpr int64_t kRowsForEach = 100;
constexpr int64_t kColumnsForEach = 8;
constexpr int64_t kMostListed = 64;

struct Sums {
  at::Tensor columns;  // [2, features] float64: the sums of the values, and of their squares.
  at::Tensor longest;  // [m, 2] float64: the squared norms of the longest rows, and their places.

  void keep_longest(const at::Tensor& others) {
    const at::Tensor all = at::cat({longest, others});
    longest =
        all.index_select(0, all.select(1, 0).argsort(/*stable=*/true, 0, /*descending=*/true).slice(0, 0, kMostListed));
  }
};

Sums sums_of(const Source& data) {
  // Sparse rows are short, and each block pays for all the columns.
  const int64_t block_rows = data.is_sparse() ? 64 * Source::kBlockRows : Source::kBlockRows;
  const Source own = data.own();
  const Division& division = data.division();
  const auto of_block = [&](const Block& block, int /*worker*/) {
    const at::Tensor places =
        division.team() ? division.positions().slice(0, block.begin, block.end) : at::arange(block.begin, block.end);
    const auto ranked = [&](const at::Tensor& squares) { return at::stack({squares, places.to(at::kDouble)}, 1); };
    if (!own.is_sparse()) {
      const at::Tensor rows = own.slice(block.begin, block.end).to(at::kDouble);
      const at::Tensor squares = rows.square();
      return Sums{at::stack({rows.sum(0), squares.sum(0)}), ranked(squares.sum(1))};
    }
    const SparseCodes rows = own.sparse_slice(block.begin, block.end);
    const at::Tensor values = rows.values.to(at::kDouble);
    return Sums{
        at::zeros({2, own.features()}, at::kDouble).index_add_(1, rows.indices, at::stack({values, values.square()})),
        ranked(rows.norms().square())};
  };
  Sums sums{at::zeros({2, data.features()}, at::kDouble), at::empty({0, 2}, at::kDouble)};
  reduce_blocks(own.size(), block_rows, of_block, [&](const Sums& part) {
    sums.columns.add_(part.columns);
    const bool full = sums.longest.size(0) == kMostListed;
    if (!full || part.longest.select(1, 0).max().item<double>() > sums.longest[-1][0].item<double>())
      sums.keep_longest(part.longest);
  });
  division.sum(sums.columns);
  sums.keep_longest(division.gather(std::exchange(sums.longest, at::empty({0, 2}, at::kDouble))));
  return sums;
}

// The first few of `places` [n], if their `shares` [n], which descend, come to nearly all.
std::pair<std::vector<int64_t>, double> leaders(const at::Tensor& shares, const at::Tensor& places, int64_t few) {
  std::vector<int64_t> found;
  double share = 0;
  for (int64_t i = 0; i < std::min({std::max<int64_t>(few, 1), kMostListed, shares.size(0)}); ++i) {
    found.push_back(places[i].item<int64_t>());
    share += shares[i].item<double>();
    if (share >= kNearlyAll) return {found, share};
  }
  return {};
}

}  // namespace

std::optional<Standout> find_standout(const Source& data) {
  const SerialScope serial;
  const Sums sums = sums_of(data);
  const auto count = static_cast<double>(data.size());
  const auto total = sums.columns[1].sum().item<double>();

  const auto [by_column, order] = (sums.columns[1] / total).sort(/*stable=*/true, 0, /*descending=*/true);
  const auto [columns, column_share] = leaders(by_column, order, data.features() / kColumnsForEach);
  const auto [rows, row_share] =
      leaders(sums.longest.select(1, 0) / total, sums.longest.select(1, 1), data.size() / kRowsForEach);
  const auto mean_share = (sums.columns[0] / count).square().sum().item<double>() * count / total;
  if (!rows.empty() || !columns.empty()) return Standout{rows.empty() ? column_share : row_share, rows, columns};
  return mean_share >= kNearlyAll ? std::optional(Standout{mean_share}) : std::nullopt;
}

}  // namespace ds2p::internal
