#include <ds2p/report/page/page.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <inja/inja.hpp>

#include <ds2p/report/page/assets.h>

namespace ds2p::internal {
namespace {

std::string exact(double value) { return std::isnan(value) ? "" : fmt::to_string(value); }

Table numbers_of(const Chart& chart) {
  const bool ranges = std::ranges::any_of(chart.series, [](const Series& series) { return !series.low.empty(); });
  Table table{{"series", chart.x.title, chart.y.title}};
  if (ranges) table.columns.insert(table.columns.end(), {"low", "high"});
  for (const Series& series : chart.series) {
    for (size_t i = 0; i < series.x.size(); ++i) {
      if (std::isnan(series.x[i])) continue;
      const std::string x =
          chart.x.labels.empty() ? exact(series.x[i]) : chart.x.labels.at(static_cast<size_t>(series.x[i]));
      auto& row = table.rows.emplace_back(std::vector{series.name, x, exact(series.y[i])});
      if (!series.low.empty()) row.insert(row.end(), {exact(series.low[i]), exact(series.high[i])});
      row.resize(table.columns.size());
    }
  }
  return table;
}

Table numbers_of(const HeatMap& map) {
  Table table{{map.y.title, map.x.title, map.z.title}};
  for (size_t i = 0; i < map.values.size(); ++i) {
    for (size_t j = 0; j < map.values[i].size(); ++j)
      table.rows.push_back({map.y.labels[i], map.x.labels[j], exact(map.values[i][j])});
  }
  return table;
}

Json json_of(const Picture& picture) {
  return {{"caption", picture.caption}, {"url", picture.url}, {"width", picture.width}, {"before", picture.before}};
}

}  // namespace

void Page::add_text(const char* kind, const std::string& text) { parts_.push_back({{"kind", kind}, {"text", text}}); }

void Page::add_item(const char* kind, Json item) {
  if (parts_.empty() || parts_.back()["kind"] != kind) parts_.push_back({{"kind", kind}, {"items", Json::array()}});
  parts_.back()["items"].push_back(std::move(item));
}

void Page::add_figure(const Json& figure, const Table& numbers) {
  add_item("charts", {{"title", figure["title"]}, {"figure", plain_text(figure)}, {"csv", numbers.csv()}});
}

void Page::fact(const std::string& term, const std::vector<std::string>& lines) {
  add_item("facts", {{"term", term}, {"lines", lines}});
}

void Page::claim(const std::string& claimed, const std::string& measured, bool agrees) {
  add_item("claims", {{"claimed", claimed}, {"measured", measured}, {"agrees", agrees}});
}

void Page::details(const std::string& summary, const std::string& text) {
  parts_.push_back({{"kind", "details"}, {"summary", summary}, {"text", text}});
}

void Page::config(const std::string& summary, const Json& json) {
  details(summary, json.dump(2, ' ', false, Json::error_handler_t::replace));
}

void Page::strip(const std::vector<Picture>& pictures) {
  parts_.push_back({{"kind", "strip"}, {"items", Json::array()}});
  for (const Picture& picture : pictures) add_item("strip", json_of(picture));
}

void Page::add(const Table& table) {
  parts_.push_back({{"kind", "table"}, {"columns", table.columns}, {"rows", table.rows}});
}

void Page::add(const Chart& chart) { add_figure(as_json(chart), numbers_of(chart)); }
void Page::add(const HeatMap& map) { add_figure(as_json(map), numbers_of(map)); }
void Page::add(const Picture& picture) { add_item("pictures", json_of(picture)); }

std::string Page::html() const {
  const auto data = inja::json::parse(plain_text({{"title", title_}, {"parts", parts_}}));
  inja::Environment environment;
  environment.set_html_autoescape(true);
  return fmt::format("{}<script>{}</script>\n<script>{}</script>\n", environment.render(page_template(), data),
                     plotly_script(), charts_script());
}

}  // namespace ds2p::internal
