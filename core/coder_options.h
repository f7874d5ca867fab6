#pragma once

#include <cstdint>
#include <optional>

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

}  // namespace ds2p
