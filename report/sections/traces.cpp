#include <ds2p/report/sections/traces.h>

#include <algorithm>
#include <map>

namespace ds2p::internal {

Readings layer_errors(const TracePoint& point) {
  Readings errors;
  for (const AtomErrors& layer : point.layers) errors.emplace_back(layer.span.label(), layer.worst);
  return errors;
}

Chart trace_chart(const std::vector<Run>& runs, const std::string& title, double TracePoint::* x, Axis y,
                  const Reading& read) {
  Chart chart{title, {x == &TracePoint::seconds ? "seconds" : "passes over the data"}, std::move(y)};
  std::map<std::string, int64_t> dashes;
  for (int64_t index = 0; index < std::ssize(runs); ++index) {
    const std::string& name = runs[index].summary.name;
    std::map<std::string, Series> curves;
    int64_t stage = 1;
    for (const TracePoint& point : runs[index].trace) {
      // A new stage is another problem, so lines break there.
      if (std::exchange(stage, point.stage) != point.stage) {
        for (auto& [label, curve] : curves) curve.add(kMissing, kMissing);
      }
      for (const auto& [label, value] : read(point)) {
        const Series fresh{label.empty() ? name : fmt::format("{}, {}", name, label), index,
                           dashes.emplace(label, dashes.size()).first->second};
        curves.emplace(label, fresh).first->second.add(point.*x, value);
      }
    }
    for (auto& [label, curve] : curves) chart.series.push_back(std::move(curve));
  }
  return chart;
}

}  // namespace ds2p::internal
