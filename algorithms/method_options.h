/// The options that belong to one learner or one kind of start.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <ds2p/core/coder_options.h>

namespace ds2p {

enum class Start : uint8_t { kSamples, kRandom, kDct, kSvd, kSpectral, kSpectralOja };
constexpr std::array<std::string_view, 6> names(Start /*tag*/) {
  return {"samples", "random", "dct", "svd", "spectral", "spectral-oja"};
}

enum class Penalty : uint8_t { kL1, kCauchy };
constexpr std::array<std::string_view, 2> names(Penalty /*tag*/) { return {"l1", "cauchy"}; }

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

struct OlshausenFieldOptions {
  Defaulted<Penalty> penalty = Defaulted<Penalty>::to(Penalty::kL1);

  static void describe(auto& field) {
    field("penalty", &OlshausenFieldOptions::penalty, Any{}, "What keeps the codes sparse.");
  }
};

enum class Schedule : uint8_t { kAdaptive, kGeometric, kConstant };
constexpr std::array<std::string_view, 3> names(Schedule /*tag*/) { return {"adaptive", "geometric", "constant"}; }

enum class Gradient : uint8_t { kExact, kTruncated, kDetached };
constexpr std::array<std::string_view, 3> names(Gradient /*tag*/) { return {"exact", "truncated", "detached"}; }

/// Signals in a step, unless a batch size is given.
inline constexpr int64_t kAutoencoderBatch = 128;

/// How the autoencoder is trained. What is left out follows from the data and the step sizes.
struct AutoencoderOptions {
  Defaulted<Schedule> schedule = Defaulted<Schedule>::to(Schedule::kAdaptive);
  std::optional<double> learning_rate = std::nullopt;
  Defaulted<double> decay = Defaulted<double>::to(0.6);
  std::optional<int64_t> unroll = std::nullopt;
  Defaulted<bool> continuation = Defaulted<bool>::to(true);
  std::optional<double> momentum = std::nullopt;
  std::vector<double> step_sizes = {};
  Defaulted<bool> cascade = Defaulted<bool>::to(false);
  Defaulted<double> tolerance = Defaulted<double>::to(0);
  Defaulted<Gradient> gradient = Defaulted<Gradient>::to(Gradient::kTruncated);
  std::optional<int64_t> gradient_steps = std::nullopt;
  Defaulted<bool> penalty = Defaulted<bool>::to(false);
  Defaulted<bool> learn_lambda = Defaulted<bool>::to(false);
  Defaulted<bool> project_inner = Defaulted<bool>::to(true);
  Defaulted<Backend> backend = Defaulted<Backend>::to(Backend::kAuto);

  static void describe(auto& field) {
    using Self = AutoencoderOptions;
    field("schedule", &Self::schedule, Any{}, "How λ and the learning rate change during training.");
    field("learning_rate", &Self::learning_rate, Above{0},
          "Use plain Adam, starting at this rate. Left out, each atom's step follows its own error.");
    field("decay", &Self::decay, Between{0.01, 0.999}, "The geometric schedule's factor for each window.");
    field("unroll", &Self::unroll, Between{1, kMaxIterations},
          "The encoder's iterations, held fixed. Left out, they grow as λ falls.");
    field("continuation", &Self::continuation, Any{}, "Let λ fall within each unroll, unless lambda is given.");
    field("momentum", &Self::momentum, Between{0, 1}, "Cap on the encoder's momentum: 1 is FISTA, 0 is ISTA.");
    field("step_sizes", &Self::step_sizes, Above{0},
          "The encoder's, for all layers or one a layer. Left out, each is 1/‖D‖₂².");
    field("cascade", &Self::cascade, Any{}, "Encode layer by layer instead of all together.");
    field("tolerance", &Self::tolerance, AtLeast{0},
          "A sample's unroll ends once no entry moves by more than this share of the threshold; 0 never.");
    field("gradient", &Self::gradient, Any{},
          "Through the whole unroll, through its last iterations, or with the codes held fixed.");
    field("gradient_steps", &Self::gradient_steps, AtLeast{1},
          "How many iterations a truncated gradient goes through.");
    field("penalty", &Self::penalty, Any{}, "Add the λ terms to the reconstruction loss.");
    field("learn_lambda", &Self::learn_lambda, Any{}, "Learn a factor on each layer's λ.");
    field("project_inner", &Self::project_inner, Any{},
          "Keep inner atoms sparse after every step, not just in the final model.");
    field("backend", &Self::backend, Any{}, "The fused op, or plain ATen under autograd.");
  }
};

}  // namespace ds2p
