#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ds2p/algorithms/method_options.h>
#include <ds2p/core/model.h>
#include <ds2p/core/progress.h>

namespace ds2p {

enum class Method : uint8_t {
  kAuto,
  kAutoencoder,
  kAltMinForward,
  kAltMinBackward,
  kKsvd,
  kMod,
  kOnline,
  kHebbian,
  kHebbianUnbiased,
  kOlshausenField
};
constexpr std::array<std::string_view, 10> names(Method /*tag*/) {
  return {"auto", "autoencoder", "altmin-forward", "altmin-backward",  "ksvd",
          "mod",  "online",      "hebbian",        "hebbian-unbiased", "olshausen-field"};
}

enum class Precision : uint8_t { kFloat32, kFloat64 };
constexpr std::array<std::string_view, 2> names(Precision /*tag*/) { return {"float32", "float64"}; }

struct LearnOptions {
  Method method = Method::kAuto;
  std::vector<int64_t> atoms = {};
  std::vector<int64_t> sparsity = {};
  Nonnegative nonnegative = Nonnegative::kNone;
  std::vector<double> lambda = {};
  std::optional<int64_t> batch_size = std::nullopt;
  Limits limits = {};
  int64_t seed = 0;
  Precision dtype = Precision::kFloat32;
  std::string device = "cpu";
  AutoencoderOptions autoencoder = {};
  AltMinOptions altmin = {};
  OlshausenFieldOptions olshausen_field = {};
  std::optional<Start> start = std::nullopt;
  std::vector<int64_t> grid = {};
  std::optional<bool> search = std::nullopt;
  std::optional<double> explain = std::nullopt;
  bool nonnegative_atoms = false;
  std::optional<bool> offset = std::nullopt;

  static void describe(auto& field) {
    using Self = LearnOptions;
    field("method", &Self::method, Any{}, "The learner.");
    field("atoms", &Self::atoms, Between{1, kMaxWidth}, "Each layer's atom count, the deepest first.");
    field("sparsity", &Self::sparsity, AtLeast{1},
          "Budget for a code's mean non-zeros, then most non-zeros in an atom of layer 1, and so on. Left out, they "
          "are estimated.");
    field("nonnegative", &Self::nonnegative, Any{}, "Keep the codes non-negative, or the inner atoms too.");
    field("lambda", &Self::lambda, Above{0},
          "ℓ1 weights in the data's units, held fixed. A single value is layer 1's; the others get a tenth.");
    field("batch_size", &Self::batch_size, AtLeast{1}, "Signals in one step.");
    field("limits", &Self::limits, Any{}, "When to stop.");
    field("seed", &Self::seed, Any{}, "Seed of the start and the batches.");
    field("dtype", &Self::dtype, Any{}, "Precision of the computation and the model.");
    field("device", &Self::device, Any{}, "Where the autoencoder runs, as LibTorch names it.");
    field("autoencoder", &Self::autoencoder, Any{}, "Options of that method.");
    field("altmin", &Self::altmin, Any{}, "Options of both pipelines.");
    field("olshausen_field", &Self::olshausen_field, Any{}, "Options of that method.");
    field("start", &Self::start, Any{},
          "The first atoms, if no model is given. Left out, spectral for the Hebbian rules and samples otherwise.");
    field("grid", &Self::grid, Between{1, kMaxWidth},
          "For a dct start: the sides of the grid that the features lie on. Left out, the patch's, or a line.");
    field("search", &Self::search, Any{},
          "Search for the atoms before the method runs. Left out: for auto, for a deep method with no model to start "
          "from, to estimate the sparsity, and to learn an offset.");
    field("explain", &Self::explain, Between{0, 1},
          "In place of sparsity: choose the shortest codes that explain this share of the variance.");
    field("nonnegative_atoms", &Self::nonnegative_atoms, Any{}, "Keep the outermost atoms non-negative.");
    field("offset", &Self::offset, Any{},
          "Learn one vector that every sample carries. Left out, a deep method does so if the data clearly has one.");
  }

  [[nodiscard]] Shape shape() const { return {atoms, sparsity, nonnegative, nonnegative_atoms}; }
  [[nodiscard]] at::ScalarType scalar_type() const { return dtype == Precision::kFloat64 ? at::kDouble : at::kFloat; }
};

}  // namespace ds2p
