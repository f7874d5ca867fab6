#include <ds2p/io/tables/columns.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <regex>

#include <fmt/ranges.h>

#include <ds2p/core/text/wording.h>
#include <ds2p/io/tables/cells.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {
namespace {

bool names_a_label(const std::string& name) {
  constexpr size_t kLongest = 64;
  static const std::regex word(
      "#|index|idx|id|name|sample|subject|patient|labels?|class(es)?|targets?|category|group|cluster|species|outcome|"
      "unnamed: .*|__index_level_.*|.*[ ._-](id|label)|id[ ._-].*",
      std::regex::icase);
  static const std::regex joined(".*[a-z](ID|Id)");
  return name.size() <= kLongest && (std::regex_match(name, word) || std::regex_match(name, joined));
}

// A name, a number from 1, or a range of either. Empty if it is none of them.
std::vector<size_t> find_columns(std::string_view item, std::span<const Column> columns) {
  const auto find_one = [&](std::string_view text) -> std::optional<size_t> {
    const size_t number = text.find_first_not_of("0123456789") == std::string_view::npos && text.size() < 10
                              ? static_cast<size_t>(parse_number(text).value_or(0))
                              : 0;
    if (number >= 1 && number <= columns.size()) return number - 1;
    auto found = std::ranges::find(columns, text, &Column::name);
    if (found == columns.end())
      found = std::ranges::find(columns, lower_case(text), [](const Column& one) { return lower_case(one.name); });
    return found == columns.end() || text.empty() ? std::nullopt : std::optional(found - columns.begin());
  };
  if (const auto one = find_one(item)) return {*one};
  const size_t dash = item.find('-');
  if (dash == std::string_view::npos) return {};
  const auto first = find_one(item.substr(0, dash));
  const auto last = dash + 1 == item.size() ? columns.size() - 1 : find_one(item.substr(dash + 1));
  if (!first || !last || *first > *last) return {};
  const auto range = std::views::iota(*first, *last + 1);
  return {range.begin(), range.end()};
}

std::string title_of(std::span<const Column> columns, size_t column) {
  return columns[column].name.empty() ? std::to_string(column + 1) : fmt::format("{:?}", columns[column].name);
}

std::vector<size_t> listed_columns(const Names& lists, std::span<const Column> columns, std::string_view flag) {
  std::vector<size_t> all;
  for (const std::string& list : lists) {
    // A name may hold a comma.
    const char separator = find_columns(list, columns).empty() ? ',' : '\0';
    for (const auto part : std::views::split(list, separator)) {
      const std::string_view item = trimmed({part.begin(), part.end()});
      const std::vector<size_t> found = find_columns(item, columns);
      if (found.empty()) {
        Names titles;
        for (size_t column = 0; column < columns.size(); ++column) titles.push_back(title_of(columns, column));
        refuse("{} names {:?}, but its {} are {}", flag, item, counted(std::ssize(columns), "column"), some_of(titles));
      }
      all.insert(all.end(), found.begin(), found.end());
    }
  }
  return all;
}

}  // namespace

ColumnChoice choose_columns(std::span<const Column> columns, const ReadOptions& options) {
  constexpr size_t kMostLabels = 8;
  const auto is_label = [&](size_t column) {
    return columns[column].holds != Column::Holds::kNumbers || names_a_label(columns[column].name);
  };
  std::vector<size_t> wanted = listed_columns(options.columns, columns, "--columns");
  for (size_t column = 0; options.columns.empty() && column < columns.size(); ++column) {
    if (!is_label(column)) wanted.push_back(column);
  }
  std::vector<bool> dropped(columns.size());
  for (const size_t column : listed_columns(options.drop_columns, columns, "--drop-columns")) dropped[column] = true;

  ColumnChoice choice;
  std::vector<bool> taken(columns.size());
  for (const size_t column : wanted) {
    if (dropped[column] || taken[column]) continue;
    taken[column] = true;
    choice.features.push_back(column);
    choice.feature_names.push_back(columns[column].name);
  }
  Names others;
  for (size_t column = 0; column < columns.size(); ++column) {
    if (taken[column]) continue;
    others.push_back(title_of(columns, column));
    const bool tells = columns[column].holds != Column::Holds::kNothing && (dropped[column] || is_label(column));
    if (!tells || choice.labels.size() == kMostLabels) continue;
    choice.labels.push_back(column);
    choice.label_names.push_back(columns[column].name);
  }
  if (!others.empty()) choice.left_out = listed("column", others);
  require(!choice.features.empty(), "no numbers are left without {}: list the features with --columns",
          choice.left_out.value_or("any column"));
  if (std::ranges::all_of(choice.feature_names, &std::string::empty)) choice.feature_names.clear();
  return choice;
}

void refuse_strangers(const Names& features) {
  constexpr size_t kSeriesForEach = 4;
  constexpr size_t kMostStrangers = 8;
  const auto stem = [](const std::string& name) -> std::optional<std::string> {
    std::string letters = lower_case(name);
    if (std::erase_if(letters, [](char letter) { return letter >= '0' && letter <= '9'; }) == 0) return std::nullopt;
    std::erase_if(letters, [](char letter) { return letter == '.' || letter == ',' || letter == '-'; });
    return letters;
  };
  if (features.empty()) return;
  const auto usual = stem(features[features.size() / 2]);
  Names strangers;
  std::ranges::copy_if(features, std::back_inserter(strangers), [&](const auto& name) { return stem(name) != usual; });
  require(
      !usual || strangers.empty() || strangers.size() > kMostStrangers ||
          features.size() - strangers.size() <= kSeriesForEach * strangers.size(),
      "{} could be a feature like {} and the others of its series, or a label: pass --drop-columns {:?} to leave it "
      "out, or list the features with --columns",
      some_of(strangers), features[features.size() / 2], fmt::to_string(fmt::join(strangers, ",")));
}

}  // namespace ds2p::internal
