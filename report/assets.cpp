#include <ds2p/report/assets.h>

// Defines `name` as the first character of the file, followed by a zero.
#define DS2P_EMBED(name, path)                                                                 \
  asm(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n.incbin \"" path \
      "\"\n.byte 0\n.popsection");                                                             \
  extern "C" const char name  // NOLINT(bugprone-macro-parentheses): a declarator.

DS2P_EMBED(ds2p_page_template, DS2P_REPORT_FOLDER "/page.html")[];  // NOLINT(modernize-avoid-c-arrays)
DS2P_EMBED(ds2p_charts_script, DS2P_REPORT_FOLDER "/charts.js")[];  // NOLINT(modernize-avoid-c-arrays)
DS2P_EMBED(ds2p_plotly_script, DS2P_PLOTLY_JS)[];                   // NOLINT(modernize-avoid-c-arrays)
DS2P_EMBED(ds2p_sample_complexity, DS2P_MEASURED)[];                // NOLINT(modernize-avoid-c-arrays)

namespace ds2p::assets {

std::string_view page_template() { return ds2p_page_template; }
std::string_view charts_script() { return ds2p_charts_script; }
std::string_view plotly_script() { return ds2p_plotly_script; }
std::string_view sample_complexity() { return ds2p_sample_complexity; }

}  // namespace ds2p::assets
