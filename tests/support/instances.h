/// Small problems with a known truth.
#pragma once

#include <algorithm>
#include <string>

#include <gtest/gtest.h>

#include <ds2p/core/recovery.h>
#include <ds2p/data/generator.h>
#include <ds2p/training/learn.h>

namespace ds2p::internal::test {

inline const GeneratorOptions kShallow{.features = 32, .atoms = {48}, .sparsity = {2}, .samples = 1200};
inline const GeneratorOptions kTwoLayers{.features = 64, .atoms = {300, 100}, .sparsity = {2, 3}, .samples = 3000};
inline const GeneratorOptions kThreeLayers{
    .features = 80, .atoms = {260, 100, 50}, .sparsity = {2, 3, 3}, .samples = 3000};
inline const GeneratorOptions kSmallDeep{.features = 32, .atoms = {120, 36}, .sparsity = {2, 3}, .samples = 1500};

struct Instance {
  explicit Instance(const GeneratorOptions& given, int64_t seed = 0)
      : shape(given),
        generator(given, seed),
        signals(generator.source().all()),
        start(warm_start(generator.truth(), 6, seed)) {}

  [[nodiscard]] LearnOptions options(Method method, Limits limits = {}) const {
    return {.method = method,
            .atoms = shape.atoms,
            .sparsity = shape.sparsity,
            .nonnegative = shape.nonnegative,
            .limits = limits};
  }

  [[nodiscard]] double error(const Model& model) const {
    return std::ranges::max(score_recovery(model, generator.truth()).layers, {}, &AtomErrors::worst).worst;
  }

  GeneratorOptions shape;
  Generator generator;
  at::Tensor signals;
  Dictionaries start;
};

inline std::string method_name(const testing::TestParamInfo<Method>& info) {
  std::string name(name_of(info.param));
  std::erase(name, '-');
  return name;
}

}  // namespace ds2p::internal::test
