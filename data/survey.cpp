#include <ds2p/data/survey.h>

#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/dictionaries.h>
#include <ds2p/core/error.h>
#include <ds2p/core/parallel.h>

namespace ds2p {

Survey survey(const Source& data, std::string_view name) {
  require(data.size() > 0 && data.features() > 0, "{} is empty: it has {} rows and {} columns", name, data.size(),
          data.features());
  const SerialScope serial;
  double norm = 0;
  std::vector<int64_t> zeros;
  reduce_blocks(
      data.size(), Source::kBlockRows,
      [&](const Block& block, int /*worker*/) {
        return std::pair(block.begin, at::norm(data.slice(block.begin, block.end).to(at::kDouble), 2, 1));
      },
      [&](const std::pair<int64_t, at::Tensor>& part) {
        int64_t row = part.first;
        for (const double length : std::span(part.second.const_data_ptr<double>(), part.second.size(0))) {
          if (!std::isfinite(length)) {
            check_finite(data.slice(row, row + 1), name, row);
            refuse("row {} of {} is too large to square: rescale the data", row, name);
          }
          if (length == 0) zeros.push_back(row);
          ++row;
        }
        norm = std::hypot(norm, part.second.norm().item<double>());
      });
  const int64_t kept = data.size() - std::ssize(zeros);
  require(kept > 0, "every row of {} is zero, so there is nothing to learn", name);
  return {without_rows(data, at::tensor(zeros, at::kLong)), norm / std::sqrt(kept)};
}

Source without_rows(const Source& data, const at::Tensor& excluded) {
  if (excluded.size(0) == 0) return data;
  const at::Tensor kept_before = excluded - at::arange(excluded.size(0));
  return {
      data.size() - excluded.size(0), data.features(), [=](const at::Tensor& rows) {
        return data.rows(rows + at::searchsorted(kept_before, rows.contiguous(), /*out_int32=*/false, /*right=*/true));
      }};
}

}  // namespace ds2p
