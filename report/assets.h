/// Files that are built into the program.
#pragma once

#include <string_view>

namespace ds2p::assets {

[[nodiscard]] std::string_view page_template();
[[nodiscard]] std::string_view charts_script();
[[nodiscard]] std::string_view plotly_script();
[[nodiscard]] std::string_view sample_complexity();

}  // namespace ds2p::assets
