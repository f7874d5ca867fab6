#pragma once

#include <string>
#include <vector>

#include <ds2p/training/run.h>

namespace ds2p {

/// One HTML page that compares `runs`. It holds its own scripts and pictures, so it opens offline.
/// A library that was built with DS2P_WITH_REPORT off lacks this function.
///
///     std::ofstream("report.html") << render_report({train(signals, options)});
[[nodiscard]] std::string render_report(const std::vector<Run>& runs);

}  // namespace ds2p
