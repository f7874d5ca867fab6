#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <ds2p/core/options.h>

namespace ds2p {

struct OmpOptions {
  int64_t sparsity = 10;
  double tolerance = 0;
  bool nonnegative = false;
  double min_gain = 0;

  static void describe(auto& field) {
    field("sparsity", &OmpOptions::sparsity, AtLeast{1}, "Most atoms in one code.");
    field("tolerance", &OmpOptions::tolerance, AtLeast{0}, "Stop once the residual's norm is this small.");
    field("nonnegative", &OmpOptions::nonnegative, Any{}, "Allow no negative coefficient.");
    field("min_gain", &OmpOptions::min_gain, AtLeast{0},
          "Stop once no atom lowers the squared residual by more than the square of this.");
  }
};

/// The homotopy follows the minimiser of ½‖y − xD‖² + λ‖x‖₁ + ½·ridge·‖x‖² from a large λ downward, and ends at
/// whichever limit comes first. `lambda` alone gives the penalised lasso, `tolerance` alone basis pursuit denoising.
struct LassoOptions {
  double lambda = 0;
  double tolerance = 0;
  double ridge = 0;
  std::optional<int64_t> max_atoms = std::nullopt;
  bool nonnegative = false;

  static void describe(auto& field) {
    field("lambda", &LassoOptions::lambda, AtLeast{0}, "Weight of the ℓ1 penalty.");
    field("tolerance", &LassoOptions::tolerance, AtLeast{0}, "Stop once the residual's norm is this small.");
    field("ridge", &LassoOptions::ridge, AtLeast{0}, "Weight of the elastic net's squared penalty.");
    field("max_atoms", &LassoOptions::max_atoms, AtLeast{1}, "Stop where one atom more than this would enter.");
    field("nonnegative", &LassoOptions::nonnegative, Any{}, "Allow no negative coefficient.");
  }
};

/// Each atom's own least-squares coefficient ⟨y, d⟩/‖d‖², kept where ⟨y, d⟩/‖d‖ is large.
struct ThresholdOptions {
  double threshold = 0;
  std::optional<int64_t> sparsity = std::nullopt;
  bool nonnegative = false;

  static void describe(auto& field) {
    field("threshold", &ThresholdOptions::threshold, AtLeast{0}, "Keep atoms whose correlation is above this.");
    field("sparsity", &ThresholdOptions::sparsity, AtLeast{1}, "Keep at most this many of them, the strongest.");
    field("nonnegative", &ThresholdOptions::nonnegative, Any{}, "Keep only positive correlations.");
  }
};

enum class Backend : uint8_t { kAuto, kFused, kReference };
constexpr std::array<std::string_view, 3> names(Backend /*tag*/) { return {"auto", "fused", "reference"}; }

/// What may not be negative: nothing, layer 1's codes, or also the inner atoms and so every layer's codes.
enum class Nonnegative : uint8_t { kNone, kCodes, kAll };
constexpr std::array<std::string_view, 3> names(Nonnegative /*tag*/) { return {"none", "codes", "all"}; }

/// How many layers' codes, from layer 1 up, may not be negative.
constexpr int64_t nonnegative_layers(Nonnegative nonnegative, int64_t depth) {
  return nonnegative == Nonnegative::kAll ? depth : static_cast<int64_t>(nonnegative == Nonnegative::kCodes);
}

inline constexpr double kMaxIterations = 1e6;

/// One recurrence gives the whole family. FISTA is one layer, ISTA is `momentum` 0, and one iteration with step size 1
/// is a soft-threshold layer, or a ReLU layer if non-negative.
struct UnrollOptions {
  int64_t iterations = 100;
  std::vector<double> lambda = {0.1};
  double lambda_start = 0;
  double lambda_decay = 0.975;
  std::optional<double> momentum = std::nullopt;
  std::vector<double> step_sizes = {};
  Nonnegative nonnegative = Nonnegative::kNone;
  bool cascade = false;
  double tolerance = 0;
  std::optional<int64_t> gradient_steps = std::nullopt;
  Backend backend = Backend::kAuto;

  static void describe(auto& field) {
    using Self = UnrollOptions;
    field("iterations", &Self::iterations, Between{1, kMaxIterations}, "Length of the unroll.");
    field("lambda", &Self::lambda, AtLeast{0},
          "ℓ1 weights, one a layer. A single value is layer 1's; the others get a tenth.");
    field("lambda_start", &Self::lambda_start, AtLeast{0},
          "If above layer 1's λ, every λ starts higher in proportion.");
    field("lambda_decay", &Self::lambda_decay, Between{0, 1}, "Factor by which they then fall at each iteration.");
    field("momentum", &Self::momentum, Between{0, 1},
          "Cap on FISTA's momentum: 1 is FISTA, 0 is ISTA. Left out: 1 for one layer, and lower for several, which "
          "otherwise never settle.");
    field("step_sizes", &Self::step_sizes, Above{0}, "One for all layers, or one a layer. Left out, each is 1/‖D‖₂².");
    field("nonnegative", &Self::nonnegative, Any{}, "Which layers have a one-sided threshold.");
    field("cascade", &Self::cascade, Any{},
          "Unroll each layer to its end in turn, from the outermost, instead of all together.");
    field("tolerance", &Self::tolerance, AtLeast{0},
          "A sample stops once no entry moves by more than this share of the threshold.");
    field("gradient_steps", &Self::gradient_steps, AtLeast{0},
          "Differentiate only the last so many iterations; 0 detaches the codes.");
    field("backend", &Self::backend, Any{}, "The fused op, or plain ATen under autograd.");
  }
};

/// `lambda` with one value for each of `depth` layers.
[[nodiscard]] inline std::vector<double> lambda_by_layer(const std::vector<double>& lambda, size_t depth) {
  require(lambda.size() == 1 || lambda.size() == depth, "lambda has {} values; give 1, or one for each of {} layers",
          lambda.size(), depth);
  if (lambda.size() == depth) return lambda;
  std::vector<double> all(depth, lambda.front() / 10);
  all.front() = lambda.front();
  return all;
}

}  // namespace ds2p
