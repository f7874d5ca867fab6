/// Telling wavelengths, years or row numbers from measurements.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ds2p::internal {

enum class IsAxis : uint8_t { kNo, kMaybe, kYes };

/// Whether the `line`, a row or a column, numbers the `others`. It must run one way, and differ from them in that, in
/// the evenness of its steps, or in its size. `hinted` says that something else already suggests so.
[[nodiscard]] IsAxis judge_axis(const std::vector<double>& line, std::span<const std::vector<double>> others,
                                bool hinted);

/// Whether it goes 0, 1, 2, … or 1, 2, 3, …, unlike the `others`, and not by chance.
[[nodiscard]] bool counts_lines(const std::vector<double>& line, std::span<const std::vector<double>> others);

}  // namespace ds2p::internal
