#include <ds2p/io/tables/axis.h>

#include <algorithm>
#include <cmath>

namespace ds2p::internal {
namespace {

using Values = std::vector<double>;

// So many numbers do not run one way by chance.
constexpr size_t kConvincingRun = 8;

Values steps_of(const Values& values) {
  Values steps;
  for (size_t i = 1; i < values.size(); ++i) steps.push_back(values[i] - values[i - 1]);
  return steps;
}

// Nine steps in ten go one way. Wavelengths step back where two detectors overlap.
bool is_orderly(const Values& values) {
  const Values steps = steps_of(values);
  const auto most = std::max(std::ranges::count_if(steps, [](double step) { return step > 0; }),
                             std::ranges::count_if(steps, [](double step) { return step < 0; }));
  return !steps.empty() && 10 * most >= 9 * std::ssize(steps);
}

bool is_even(const Values& values) {
  if (values.size() < 2) return false;
  const double mean = (values.back() - values.front()) / (values.size() - 1);
  return std::ranges::all_of(steps_of(values),
                             [&](double step) { return std::abs(step - mean) < std::abs(mean) / 20; });
}

bool is_whole(double value) { return value == std::floor(value); }

bool are_years(const Values& values) {
  return is_orderly(values) &&
         std::ranges::all_of(values, [](double value) { return is_whole(value) && value > 1800 && value < 2200; });
}

bool counts_up(const Values& values) {
  return values.size() > 1 && (values.front() == 0 || values.front() == 1) &&
         std::ranges::all_of(steps_of(values), [](double step) { return step == 1; });
}

bool have_fractions(std::span<const Values> lines) {
  return std::ranges::any_of(lines, [](const Values& line) { return !std::ranges::all_of(line, is_whole); });
}

// Its least is ten times the largest of most others.
bool dwarfs(const Values& line, std::span<const Values> others) {
  const auto size = [](double value) { return std::abs(value); };
  const double least = size(std::ranges::min(line, {}, size));
  return 2 * std::ranges::count_if(others,
                                   [&](const Values& other) {
                                     const double largest = other.empty() ? 0 : size(std::ranges::max(other, {}, size));
                                     return largest > 0 && 10 * largest < least;
                                   }) >
         std::ssize(others);
}

}  // namespace

IsAxis judge_axis(const Values& line, std::span<const Values> others, bool hinted) {
  if (others.empty() || !is_orderly(line)) return IsAxis::kNo;
  const auto alone = [&](bool (*is)(const Values&)) {
    return is(line) && 10 * std::ranges::count_if(others, is) <= std::ssize(others);
  };
  const bool convincing = line.size() >= kConvincingRun || (hinted && line.size() > 2);
  const bool large = dwarfs(line, others) && line.size() > 2;
  const bool from_zero = counts_up(line) && line.front() == 0;
  if (alone(are_years) || (large && (convincing || is_even(line))) || (convincing && alone(is_even)) ||
      (hinted && convincing && alone(is_orderly)) || (from_zero && (hinted || have_fractions(others))))
    return IsAxis::kYes;
  const bool numbers_them = counts_up(line) && line.size() > 2 && (from_zero || have_fractions(others));
  return large || numbers_them || (convincing && alone(is_orderly)) || (line.size() > 3 && alone(is_even))
             ? IsAxis::kMaybe
             : IsAxis::kNo;
}

bool counts_lines(const Values& line, std::span<const Values> others) {
  return counts_up(line) && !others.empty() && (line.size() >= kConvincingRun || have_fractions(others));
}

}  // namespace ds2p::internal
