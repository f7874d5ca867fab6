/// What a run needs in order to go on, as named tensors. A class lists its changing members once,
///
///     void exchange(State& state) {
///       state("dictionary", dictionary_);
///       state("steps", steps_);
///     }
///
/// and that list both saves and restores them. A member is a tensor, a number, an enum, a string, an options struct,
/// another class with an `exchange`, or an optional or vector of those. A member that was not saved
/// keeps its value, so any class may gain members. data/storage/migrations.h deals with those that change.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ds2p/core/options.h>
#include <ds2p/core/progress.h>
#include <ds2p/core/sparse_codes.h>

namespace ds2p::internal {

class State {
 public:
  /// Copies on the CPU, which later steps leave alone.
  template <typename T>
  [[nodiscard]] static NamedTensors save(T& object) {
    NamedTensors tensors;
    State state(&tensors, nullptr, "");
    state.visit(object);
    return tensors;
  }

  /// Tensors come back on the CPU.
  template <typename T>
  static void restore(const NamedTensors& tensors, T& object) {
    State(nullptr, &tensors, "").visit(object);
  }

  [[nodiscard]] bool restoring() const { return source_ != nullptr; }

  template <typename T>
  void operator()(std::string_view name, T& value) {
    State(target_, source_, detail::child_path(path_, name)).visit(value);
  }

 private:
  State(NamedTensors* target, const NamedTensors* source, std::string path)
      : target_(target), source_(source), path_(std::move(path)) {}

  void visit(at::Tensor& tensor);
  void visit(int64_t& number);
  void visit(double& number);
  void visit(std::string& text);
  void visit(SparseCodes& codes);

  template <typename T>
  void visit(T& value) {
    if constexpr (Described<T>) {
      const auto field = [&](std::string_view key, auto member, auto&&... /*rest*/) { (*this)(key, value.*member); };
      T::describe(field);
    } else if constexpr (detail::kIsOptional<T>) {
      if (count(value.has_value() ? 1 : 0) == 0) {
        value.reset();
      } else {
        (*this)("value", value ? *value : value.emplace());
      }
    } else if constexpr (detail::kIsVector<T>) {
      value.resize(count(std::ssize(value)));
      for (size_t i = 0; i < value.size(); ++i) (*this)(std::to_string(i), value[i]);
    } else if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
      value = static_cast<T>(count(static_cast<int64_t>(value)));
    } else {
      value.exchange(*this);
    }
  }

  // Saves `number` and returns it, or returns the saved one.
  int64_t count(int64_t number);
  at::Tensor exchanged(at::Tensor tensor);

  NamedTensors* target_;
  const NamedTensors* source_;
  std::string path_;
};

}  // namespace ds2p::internal
