/// Options to and from JSON, driven by their `describe`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <ds2p/core/options.h>

namespace ds2p::internal {

using Json = nlohmann::ordered_json;

/// Parses JSON that may have comments. `origin` names it in errors. A repeated key, or nesting deeper than 32, is
/// refused.
[[nodiscard]] Json parse_json(std::string_view text, std::string_view origin);

/// On one line, with a replacement character for each byte that is not UTF-8.
[[nodiscard]] std::string compact(const Json& json);

/// The position of `name` in `valid`, in any letter case. Otherwise refuses it and suggests the nearest valid name.
/// `what` completes "… is not", as in "a valid method".
size_t find_name(std::string_view name, std::span<const std::string_view> valid, std::string_view path,
                 std::string_view what);

void require_type(bool matches, const Json& json, const std::string& path, std::string_view expected);
[[nodiscard]] int64_t read_integer(const Json& json, const std::string& path);

template <Described T>
[[nodiscard]] std::vector<std::string_view> field_names() {
  std::vector<std::string_view> keys;
  const auto field = [&](std::string_view key, auto&&... /*rest*/) { keys.push_back(key); };
  T::describe(field);
  return keys;
}

/// Overwrites what `json` gives and leaves the rest of `value`. Errors give the JSON path below `path`.
/// A single value may stand for a list of one. Ranges are left to `validate`.
template <typename T>
void read_json(const Json& json, T& value, const std::string& path = "");

template <Described T>
void read_fields(const Json& json, T& value, const std::string& path) {
  require_type(json.is_object(), json, path, "an object");
  const std::vector<std::string_view> keys = field_names<T>();
  for (const auto& item : json.items()) {
    const std::string place = detail::child_path(path, item.key());
    const std::string_view known = keys[find_name(item.key(), keys, place, "a known key")];
    const auto field = [&](std::string_view key, auto member, auto&&... /*rest*/) {
      if (key == known) read_json(item.value(), value.*member, place);
    };
    T::describe(field);
  }
}

template <typename T>
void read_json(const Json& json, T& value, const std::string& path) {
  if constexpr (Described<T>) {
    read_fields(json, value, path);
  } else if constexpr (detail::kIsDefaulted<T>) {
    read_json(json, value.given(), path);
  } else if constexpr (detail::kIsOptional<T>) {
    if (json.is_null()) {
      value.reset();
    } else {
      read_json(json, value ? *value : value.emplace(), path);
    }
  } else if constexpr (detail::kIsVector<T>) {
    const Json items = json.is_array() || json.is_null() ? json : Json::array({json});
    value.assign(items.size(), {});
    for (size_t i = 0; i < items.size(); ++i) read_json(items[i], value[i], fmt::format("{}[{}]", path, i));
  } else if constexpr (std::is_same_v<T, std::map<std::string, double>>) {
    require_type(json.is_object(), json, path, "an object");
    for (const auto& item : json.items())
      read_json(item.value(), value[item.key()], detail::child_path(path, item.key()));
  } else if constexpr (std::is_same_v<T, Json>) {
    value = json;
  } else if constexpr (std::is_enum_v<T>) {
    require_type(json.is_string(), json, path, "a name");
    value = static_cast<T>(find_name(json.get<std::string>(), names(value), path, "a valid choice"));
  } else if constexpr (std::is_same_v<T, bool>) {
    require_type(json.is_boolean(), json, path, "true or false");
    value = json.get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    value = read_integer(json, path);
  } else if constexpr (std::is_floating_point_v<T>) {
    require_type(json.is_number(), json, path, "a number");
    value = json.get<T>();
  } else {
    require_type(json.is_string(), json, path, "a string");
    value = json.get<std::string>();
  }
}

/// Options with the fields that `json` gives, validated.
template <Described T>
[[nodiscard]] T parse_options(const Json& json, const std::string& path = "") {
  T value;
  read_json(json, value, path);
  validate(value, path);
  return value;
}

/// Every field, with null for an optional or a `Defaulted` option that is not given.
template <typename T>
[[nodiscard]] Json as_json(const T& value) {
  if constexpr (Described<T>) {
    Json json = Json::object();
    const auto field = [&](std::string_view key, auto member, auto&&... /*rest*/) {
      json[std::string(key)] = as_json(value.*member);
    };
    T::describe(field);
    return json;
  } else if constexpr (detail::kIsDefaulted<T>) {
    return as_json(value.given());
  } else if constexpr (detail::kIsOptional<T>) {
    return value ? as_json(*value) : Json();
  } else if constexpr (detail::kIsVector<T>) {
    Json json = Json::array();
    for (const auto& item : value) json.push_back(as_json(item));
    return json;
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else {
    return value;
  }
}

}  // namespace ds2p::internal
