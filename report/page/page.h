#pragma once

#include <string>
#include <vector>

#include <ds2p/report/page/chart.h>
#include <ds2p/report/page/table.h>

namespace ds2p::internal {

struct Picture {
  std::string caption;
  std::string url;
  int64_t width = 0;
  std::string before = {};  ///< In a strip, what stands to its left, such as "=" or "+ 0.5 ×".
};

/// An HTML page, built from the top down. Every string is shown as text, never as markup. Charts that follow one
/// another share rows, and so do pictures.
class Page {
 public:
  explicit Page(std::string title) : title_(std::move(title)) {}

  void heading(const std::string& text) { add_text("heading", text); }
  void subheading(const std::string& text) { add_text("subheading", text); }
  void paragraph(const std::string& text) { add_text("paragraph", text); }
  void note(const std::string& text) { add_text("note", text); }
  void caution(const std::string& text) { add_text("caution", text); }
  void fact(const std::string& term, const std::vector<std::string>& lines);
  /// What a source claims, beside what was measured.
  void claim(const std::string& claimed, const std::string& measured, bool agrees);
  /// Text that is folded away until the reader opens it.
  void details(const std::string& summary, const std::string& text);
  void config(const std::string& summary, const Json& json);
  /// Pictures in a line, read as a formula.
  void strip(const std::vector<Picture>& pictures);

  void add(const Table& table);
  void add(const Chart& chart);
  void add(const HeatMap& map);
  void add(const Picture& picture);

  /// It holds its own scripts and pictures, so it opens offline.
  [[nodiscard]] std::string html() const;

 private:
  void add_text(const char* kind, const std::string& text);
  void add_item(const char* kind, Json item);
  void add_figure(const Json& figure, const Table& numbers);

  std::string title_;
  Json parts_ = Json::array();
};

}  // namespace ds2p::internal
