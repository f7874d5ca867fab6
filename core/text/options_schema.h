/// A JSON Schema (draft 7) of options, driven by their `describe`. It takes what `read_json` and `validate` take,
/// except that keys and choices must be in their own letter case.
#pragma once

#include <string_view>
#include <type_traits>

#include <ds2p/core/text/options_json.h>

namespace ds2p::internal {

inline Json range_schema(Any /*limits*/) { return Json::object(); }
inline Json range_schema(AtLeast limits) { return {{"minimum", limits.bound}}; }
inline Json range_schema(Above limits) { return {{"exclusiveMinimum", limits.bound}}; }
inline Json range_schema(Between limits) { return {{"minimum", limits.low}, {"maximum", limits.high}}; }

// Widens a schema in place, which gives editors better hints than "anyOf" does.
inline Json or_type(Json schema, std::string_view type) {
  if (!schema.contains("type")) return schema;
  if (schema["type"].is_string()) schema["type"] = Json::array({schema["type"]});
  schema["type"].push_back(type);
  if (schema.contains("enum") && type == "null") schema["enum"].push_back(nullptr);
  return schema;
}

/// The schema of a T whose numbers are within `limits`. The fields of `defaults` are recorded as such.
template <typename T, typename Constraint = Any>
[[nodiscard]] Json json_schema(const T& defaults = {}, const Constraint& limits = {}) {
  if constexpr (Described<T>) {
    Json properties = Json::object();
    const auto field = [&]<typename Value, typename Owner>(std::string_view key, Value Owner::* member,
                                                           const auto& range, std::string_view help) {
      Json& property = properties[std::string(key)] = {{"description", help}};
      property.update(json_schema(defaults.*member, range));
      const Json usual = as_json(with_defaults(defaults.*member));
      if (!Described<Value> && !usual.empty()) property["default"] = usual;
    };
    T::describe(field);
    return {{"type", "object"}, {"properties", properties}, {"additionalProperties", false}};
  } else if constexpr (detail::kIsDefaulted<T>) {
    return json_schema(defaults.given(), limits);
  } else if constexpr (detail::kIsOptional<T>) {
    return or_type(json_schema<typename T::value_type>({}, limits), "null");
  } else if constexpr (detail::kIsVector<T>) {
    // A single value stands for a list of one.
    const Json item = json_schema<typename T::value_type>({}, limits);
    return {{"anyOf", {{{"type", {"array", "null"}}, {"items", item}}, item}}};
  } else if constexpr (std::is_same_v<T, Json>) {
    return Json::object();
  } else if constexpr (std::is_enum_v<T>) {
    return {{"type", "string"}, {"enum", names(defaults)}};
  } else if constexpr (std::is_same_v<T, bool>) {
    return {{"type", "boolean"}};
  } else if constexpr (std::is_arithmetic_v<T>) {
    Json schema{{"type", std::is_integral_v<T> ? "integer" : "number"}};
    schema.update(range_schema(limits));
    return schema;
  } else {
    static_assert(std::is_convertible_v<T, std::string>, "json_schema does not know this type of option");
    return {{"type", "string"}};
  }
}

}  // namespace ds2p::internal
