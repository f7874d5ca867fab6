#include <ds2p/data/rows/survey.h>

#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/core/layers.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/core/runtime/parallel.h>

namespace ds2p::internal {

Survey survey(const Source& data, std::string_view name) {
  require(data.size() > 0 && data.features() > 0, "{} is empty: it has {} rows and {} columns", name, data.size(),
          data.features());
  constexpr double kLongestRow = 1e150;
  const SerialScope serial;
  const Source own = data.own();
  const Division& division = data.division();
  double norm = 0;
  std::vector<int64_t> zeros;
  reduce_blocks(
      own.size(), Source::kBlockRows,
      [&](const Block& block, int /*worker*/) { return std::pair(block.begin, own.norms(block.begin, block.end)); },
      [&](const std::pair<int64_t, at::Tensor>& part) {
        int64_t own_row = part.first;
        for (const double length : std::span(part.second.const_data_ptr<double>(), part.second.size(0))) {
          const int64_t row = division.position(own_row++);
          if (!(length < kLongestRow)) {
            check_finite(data.slice(row, row + 1), name, row);
            refuse("row {} of {} is too large to square: rescale the data", row, name);
          }
          if (length == 0) zeros.push_back(row);
        }
        norm = std::hypot(norm, part.second.norm().item<double>());
      });
  const at::Tensor all_zeros = division.gather(at::tensor(zeros, at::kLong)).msort();
  const at::Tensor norms = division.gather(at::tensor({norm}));
  if (norms.numel() > 1 && norms.max().item<double>() > 0)
    norm = (norms.max() * (norms / norms.max()).norm()).item<double>();
  const int64_t kept = data.size() - all_zeros.numel();
  require(kept > 0, "every row of {} is zero, so there is nothing to learn", name);
  return {without_rows(data, all_zeros), norm / std::sqrt(kept), all_zeros};
}

std::function<at::Tensor(const at::Tensor&)> row_places(const at::Tensor& excluded) {
  return [kept_before = excluded - at::arange(excluded.size(0))](const at::Tensor& rows) {
    return rows + at::searchsorted(kept_before, rows.contiguous(), /*out_int32=*/false, /*right=*/true);
  };
}

Source without_rows(const Source& data, const at::Tensor& excluded) {
  if (excluded.size(0) == 0) return data;
  const int64_t size = data.size() - excluded.size(0);
  if (data.division().team()) return data.subset(row_places(excluded)(at::arange(size)));
  return data.reindexed(size, row_places(excluded));
}

}  // namespace ds2p::internal
