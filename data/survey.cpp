#include <ds2p/data/survey.h>

#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/core/dictionaries.h>
#include <ds2p/core/error.h>
#include <ds2p/core/parallel.h>

namespace ds2p {

Survey survey(const Source& data, std::string_view name) {
  require(data.size() > 0 && data.features() > 0, "{} is empty: it has {} rows and {} columns", name, data.size(),
          data.features());
  const SerialScope serial;
  const at::Tensor norms = at::empty({data.size()}, at::kDouble);
  for_each_block(data.size(), Source::kBlockRows, [&](const Block& block, int /*worker*/) {
    norms.slice(0, block.begin, block.end).copy_(data.slice(block.begin, block.end).to(at::kDouble).norm(2, 1));
  });
  if (const at::Tensor bad = norms.isfinite().logical_not().nonzero(); bad.numel() > 0) {
    const auto row = bad[0].item<int64_t>();
    check_finite(data.slice(row, row + 1), name, row);
    refuse("row {} of {} is too large to square: rescale the data", row, name);
  }
  const at::Tensor kept = norms.nonzero().squeeze(1);
  require(kept.numel() > 0, "every row of {} is zero, so there is nothing to learn", name);
  const double scale = norms.index_select(0, kept).norm().item<double>() / std::sqrt(kept.numel());
  return {kept.numel() == data.size() ? data : data.subset(kept), scale};
}

}  // namespace ds2p
