#include <ds2p/core/text/options_json.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>

#include <fmt/ranges.h>

namespace ds2p::internal {
namespace {

constexpr int kMaxNesting = 32;
// The parser's time grows with the square of both the objects in an array and the keys in an object.
constexpr size_t kMaxObjects = 4096;

// Levenshtein's distance, ignoring letter case.
size_t edit_distance(std::string_view from, std::string_view to) {
  const auto lower = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  std::vector<size_t> row(to.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (lower(letter) == lower(to[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

Json parse_json(std::string_view text, std::string_view origin) {
  std::vector<std::set<std::string>> keys;
  size_t objects = 0;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    require(depth <= kMaxNesting, "{}: JSON is nested more than {} deep", origin, kMaxNesting);
    if (event == Json::parse_event_t::object_start) {
      keys.emplace_back();
      ++objects;
    }
    require(objects <= kMaxObjects && (keys.empty() || keys.back().size() <= kMaxObjects),
            "{}: JSON has more than {} objects, or keys in one", origin, kMaxObjects);
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(parsed.get<std::string>()).second) {
      refuse("{}: the key {} appears twice in one object; keep one", origin, parsed.dump());
    }
    return true;
  };
  try {
    return Json::parse(text, check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    refuse("{}: not valid UTF-8 JSON: {}", origin, message.substr(message.find("] ") + 2));
  }
}

std::string compact(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

size_t find_name(std::string_view name, std::span<const std::string_view> valid, std::string_view path,
                 std::string_view what) {
  const auto nearest =
      std::ranges::min_element(valid, {}, [&](std::string_view other) { return edit_distance(name, other); });
  require(edit_distance(name, *nearest) == 0, R"({}: "{}" is not {}; did you mean "{}"? Valid here: {})", path, name,
          what, *nearest, fmt::join(valid, ", "));
  return nearest - valid.begin();
}

void require_type(bool matches, const Json& json, const std::string& path, std::string_view expected) {
  if (matches) return;
  refuse("{} must be {}, not {}", path.empty() ? "the top level" : path, expected,
         json.is_structured() ? fmt::format("an {}", json.type_name()) : json.dump());
}

// People write 1e5 and 100.0 for whole numbers.
int64_t read_integer(const Json& json, const std::string& path) {
  const bool whole = json.is_number() && std::floor(json.get<double>()) == json.get<double>();
  require_type(whole, json, path, "a whole number");
  require_type(std::abs(json.get<double>()) < 0x1p63, json, path, "below 2^63");
  return json.get<int64_t>();
}

}  // namespace ds2p::internal
