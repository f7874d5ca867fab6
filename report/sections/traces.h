#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <ds2p/report/page/chart.h>
#include <ds2p/training/run.h>

namespace ds2p::internal {

/// What a chart takes from a point of a trace: values, each with the label of its curve.
using Readings = std::vector<std::pair<std::string, double>>;
using Reading = std::function<Readings(const TracePoint&)>;

/// The worst atom's error in each layer.
[[nodiscard]] Readings layer_errors(const TracePoint& point);

/// A curve for each run and label, against `x`: seconds or passes. A run keeps its colour, and a label its dash.
[[nodiscard]] Chart trace_chart(const std::vector<Run>& runs, const std::string& title, double TracePoint::* x, Axis y,
                                const Reading& read);

}  // namespace ds2p::internal
