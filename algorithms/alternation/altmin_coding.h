/// The coding step of AltMinDict (Agarwal, Anandkumar, Jain and Netrapalli, "Learning sparsely used overcomplete
/// dictionaries via alternating minimization"): minimise ‖x‖₁ subject to ‖y − xD‖ ≤ ε, then zero the small entries.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <ds2p/algorithms/coding/coding.h>

namespace ds2p {

struct AltMinOptions {
  std::vector<double> epsilons = {};
  std::optional<double> threshold = std::nullopt;
  std::optional<int64_t> stages = std::nullopt;

  static void describe(auto& field) {
    using Self = AltMinOptions;
    field("epsilons", &Self::epsilons, AtLeast{0},
          "Run Algorithm 1 as written, one iteration for each ε, given as shares of the stage's rms signal norm.");
    field("threshold", &Self::threshold, AtLeast{0},
          "With epsilons: zero entries up to this many times ε. Left out, 9 times the sparsity.");
    field("stages", &Self::stages, AtLeast{1}, "Stop a pipeline after this many stages, with a shallower model.");
  }
};

/// With `options.epsilons`, the algorithm as written. Otherwise ε follows the residuals, the threshold follows the
/// budget, the entries that are left are refitted, and a sample keeps its support while its residual is falling.
/// If the first dictionary is already `fitted` to the samples, the first supports are the best within the budget.
[[nodiscard]] std::unique_ptr<CodingStep> altmin_coding(const CodeBudget& budget, const AltMinOptions& options,
                                                        bool fitted = false);

}  // namespace ds2p
