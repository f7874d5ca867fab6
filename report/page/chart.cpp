#include <ds2p/report/page/chart.h>

#include <algorithm>
#include <cmath>

#include <ds2p/report/page/table.h>

namespace ds2p::internal {

Spread Spread::of(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return {};
  std::ranges::sort(values);
  return {(values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2, values.front(), values.back()};
}

std::string Spread::text() const {
  return brief(low) == brief(high) ? brief(median)
                                   : fmt::format("{} ({} to {})", brief(median), brief(low), brief(high));
}

void Series::add(double position, double value) {
  x.push_back(position);
  y.push_back(value);
}

void Series::add(double position, const Spread& spread) {
  add(position, spread.median);
  low.push_back(spread.low);
  high.push_back(spread.high);
}

}  // namespace ds2p::internal
