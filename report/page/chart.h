/// What a page can draw. charts.js draws it.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include <ds2p/core/options.h>

namespace ds2p::internal {

/// A value that is not there. It breaks a line.
inline constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

/// The median and the range of some values, leaving out missing ones.
struct Spread {
  double median = kMissing;
  double low = kMissing;
  double high = kMissing;

  [[nodiscard]] static Spread of(std::vector<double> values);
  /// "0.2 (0.1 to 0.4)", or one number if they all read the same.
  [[nodiscard]] std::string text() const;
};

struct Axis {
  std::string title = {};
  bool log = false;
  std::vector<std::string> labels = {};

  static void describe(auto& field) {
    field("title", &Axis::title, Any{}, "What it measures.");
    field("log", &Axis::log, Any{}, "Whether its scale is logarithmic.");
    field("labels", &Axis::labels, Any{}, "If there are any, values are positions in this list.");
  }
};

enum class Mark : uint8_t { kLine, kBars, kGuide };
constexpr std::array<std::string_view, 3> names(Mark /*tag*/) { return {"line", "bars", "guide"}; }

struct Series {
  std::string name = {};
  int64_t colour = 0;
  int64_t dash = 0;
  Mark mark = Mark::kLine;
  std::vector<double> x = {};
  std::vector<double> y = {};
  std::vector<double> low = {};
  std::vector<double> high = {};

  static void describe(auto& field) {
    field("name", &Series::name, Any{}, "Its entry in the legend.");
    field("colour", &Series::colour, Any{}, "Picks a colour, and a marker that tells it apart in grey.");
    field("dash", &Series::dash, Any{}, "Picks a kind of line.");
    field("mark", &Series::mark, Any{}, "A guide is a plain line from a formula.");
    field("x", &Series::x, Any{}, "Positions.");
    field("y", &Series::y, Any{}, "Values.");
    field("low", &Series::low, Any{}, "Where each value's range begins, if it has one.");
    field("high", &Series::high, Any{}, "Where it ends.");
  }

  void add(double position, double value);
  void add(double position, const Spread& spread);
};

struct Chart {
  std::string title = {};
  Axis x = {};
  Axis y = {};
  std::vector<Series> series = {};

  static void describe(auto& field) {
    field("title", &Chart::title, Any{}, "Its caption.");
    field("x", &Chart::x, Any{}, "The horizontal axis.");
    field("y", &Chart::y, Any{}, "The vertical axis.");
    field("series", &Chart::series, Any{}, "What is drawn.");
  }
};

struct HeatMap {
  std::string title = {};
  Axis x = {};
  Axis y = {};
  Axis z = {};
  std::vector<std::vector<double>> values = {};

  static void describe(auto& field) {
    field("title", &HeatMap::title, Any{}, "Its caption.");
    field("x", &HeatMap::x, Any{}, "The columns' labels.");
    field("y", &HeatMap::y, Any{}, "The rows' labels.");
    field("z", &HeatMap::z, Any{}, "The scale of the shades.");
    field("values", &HeatMap::values, Any{}, "Row by row.");
  }
};

}  // namespace ds2p::internal
