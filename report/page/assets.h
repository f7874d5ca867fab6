/// Files that are built into the library.
#pragma once

#include <string_view>

namespace ds2p::internal {

[[nodiscard]] std::string_view page_template();
[[nodiscard]] std::string_view charts_script();
[[nodiscard]] std::string_view plotly_script();

}  // namespace ds2p::internal
