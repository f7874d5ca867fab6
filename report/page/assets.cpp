#include <ds2p/report/page/assets.h>

namespace ds2p::internal {

// NOLINTBEGIN(modernize-avoid-c-arrays): the files give the sizes.
std::string_view page_template() {
  static constexpr unsigned char kBytes[] = {
#embed "page.html"
  };
  return {reinterpret_cast<const char*>(kBytes), sizeof kBytes};
}

std::string_view charts_script() {
  static constexpr unsigned char kBytes[] = {
#embed "charts.js"
  };
  return {reinterpret_cast<const char*>(kBytes), sizeof kBytes};
}

std::string_view plotly_script() {
  static constexpr unsigned char kBytes[] = {
#embed DS2P_PLOTLY_JS
  };
  return {reinterpret_cast<const char*>(kBytes), sizeof kBytes};
}
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace ds2p::internal
