/// Options are plain structs with defaults. Each lists its fields once,
///
///     static void describe(auto& field) {
///       field("sparsity", &OmpOptions::sparsity, AtLeast{1}, "Most atoms in one code.");
///     }
///
/// and that list drives validation, JSON in both directions and the reference page. A field is a bool, int64_t,
/// double, string, path, enum or other options struct, or an optional, `Defaulted` or vector of those. An enum comes
/// with a function `names(Enum)` that spells its enumerators in order.
#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <ds2p/core/error.h>

namespace ds2p {

struct Any {
  [[nodiscard]] static bool admits(double value) { return std::isfinite(value); }
  [[nodiscard]] static std::string text() { return "finite"; }
};

struct AtLeast {
  double bound;
  [[nodiscard]] bool admits(double value) const { return std::isfinite(value) && value >= bound; }
  [[nodiscard]] std::string text() const { return fmt::format("at least {}", bound); }
};

struct Above {
  double bound;
  [[nodiscard]] bool admits(double value) const { return std::isfinite(value) && value > bound; }
  [[nodiscard]] std::string text() const { return fmt::format("above {}", bound); }
};

struct Between {
  double low;
  double high;
  [[nodiscard]] bool admits(double value) const { return value >= low && value <= high; }
  [[nodiscard]] std::string text() const { return fmt::format("from {} to {}", low, high); }
};

/// An option that reads as its default until it is given, and knows whether it was.
template <typename T>
class Defaulted {
 public:
  using Value = T;

  Defaulted(T given) : default_(given), given_(given) {}
  [[nodiscard]] static Defaulted to(T usual) {
    Defaulted option(usual);
    option.given_.reset();
    return option;
  }
  Defaulted& operator=(T given) {
    given_ = given;
    return *this;
  }

  operator T() const { return given_.value_or(default_); }
  [[nodiscard]] const std::optional<T>& given() const { return given_; }
  [[nodiscard]] std::optional<T>& given() { return given_; }

 private:
  T default_;
  std::optional<T> given_;
};

namespace detail {

struct IgnoreFields {
  void operator()(auto&&... /*field*/) const {}
};

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;
template <typename T>
inline constexpr bool kIsDefaulted = false;
template <typename T>
inline constexpr bool kIsDefaulted<Defaulted<T>> = true;

template <typename T>
inline constexpr bool kIsVector = false;
template <typename T>
inline constexpr bool kIsVector<std::vector<T>> = true;

inline std::string child_path(const std::string& path, std::string_view key) {
  return path.empty() ? std::string(key) : fmt::format("{}.{}", path, key);
}

}  // namespace detail

template <typename T>
concept Described = requires(detail::IgnoreFields field) { T::describe(field); };

template <typename Enum>
[[nodiscard]] std::string_view name_of(Enum value) {
  return names(value).at(static_cast<size_t>(value));
}

/// `value` with each `Defaulted` option given, as what it reads as.
template <typename T>
[[nodiscard]] T with_defaults(T value) {
  if constexpr (Described<T>) {
    const auto field = [&](std::string_view /*key*/, auto member, auto&&... /*rest*/) {
      value.*member = with_defaults(value.*member);
    };
    T::describe(field);
  } else if constexpr (detail::kIsDefaulted<T>) {
    value = static_cast<T::Value>(value);
  }
  return value;
}

/// Throws an InputError that gives the path, below `path`, of the first value out of its range.
template <typename T, typename Constraint = Any>
void validate(const T& value, const std::string& path = "", const Constraint& constraint = {}) {
  if constexpr (Described<T>) {
    const auto field = [&](std::string_view key, auto member, const auto& limits, std::string_view /*help*/) {
      validate(value.*member, detail::child_path(path, key), limits);
    };
    T::describe(field);
  } else if constexpr (detail::kIsDefaulted<T>) {
    validate(value.given(), path, constraint);
  } else if constexpr (detail::kIsOptional<T>) {
    if (value) validate(*value, path, constraint);
  } else if constexpr (detail::kIsVector<T>) {
    for (size_t i = 0; i < value.size(); ++i) validate(value[i], fmt::format("{}[{}]", path, i), constraint);
  } else if constexpr (std::is_arithmetic_v<T>) {
    if (!constraint.admits(static_cast<double>(value))) refuse("{} must be {}, not {}", path, constraint.text(), value);
  }
}

}  // namespace ds2p
