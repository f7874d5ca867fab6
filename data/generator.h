/// The deep sparse model, Y = X·D_1 ⋯ D_L + noise (Ba, "Deeply-Sparse Signal rePresentations"). D_L is dense Gaussian
/// with unit rows, and each atom of an inner layer mixes a few atoms of the next.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <ds2p/core/coder_options.h>
#include <ds2p/core/layers.h>
#include <ds2p/core/source.h>
#include <ds2p/core/sparse_codes.h>

namespace ds2p {

/// The law of a non-zero: uniform on ±[1, 2], ±1, or standard normal.
enum class Law : uint8_t { kUniform, kSign, kGaussian };
constexpr std::array<std::string_view, 3> names(Law /*tag*/) { return {"uniform", "sign", "gaussian"}; }

/// The defaults are the paper's instance.
struct GeneratorOptions {
  int64_t features = 100;
  std::vector<int64_t> atoms = {800, 200};
  std::vector<int64_t> sparsity = {3, 3};
  int64_t samples = 6400;
  Law coefficients = Law::kUniform;
  Law inner_weights = Law::kSign;
  Nonnegative nonnegative = Nonnegative::kNone;
  std::optional<double> snr = std::nullopt;
  bool identifiable = true;
  bool varying_length = false;
  double zipf = 0;
  std::optional<int64_t> least_inner_sparsity = std::nullopt;
  double norm_decades = 0;
  double offset = 0;
  double junk = 0;

  static void describe(auto& field) {
    using Self = GeneratorOptions;
    field("features", &Self::features, Between{1, kMaxWidth}, "Length of a signal.");
    field("atoms", &Self::atoms, Between{1, kMaxWidth}, "Each layer's atom count, the deepest first.");
    field("sparsity", &Self::sparsity, AtLeast{1}, "Non-zeros of a code, then of an atom of layer 1, and so on.");
    field("samples", &Self::samples, Between{1, 1e9}, "Training signals. Held-out ones come on top.");
    field("coefficients", &Self::coefficients, Any{}, "Law of a code's non-zeros: on ±[1, 2], ±1, or normal.");
    field("inner_weights", &Self::inner_weights, Any{}, "Law of an inner atom's non-zeros, before it is normalised.");
    field("nonnegative", &Self::nonnegative, Any{}, "Make the codes positive, or the inner atoms too.");
    field("snr", &Self::snr, Between{-100, 400}, "Signal-to-noise ratio in dB. Left out, there is no noise.");
    field("identifiable", &Self::identifiable, Any{},
          "Keep inner atoms distinct and each atom above in use by 3, where the shape allows.");
    field("varying_length", &Self::varying_length, Any{}, "Draw each code's length from a Poisson law with that mean.");
    field("zipf", &Self::zipf, Between{0, 4},
          "The deepest atom i is used in proportion to (i + 10) to minus this power.");
    field("least_inner_sparsity", &Self::least_inner_sparsity, AtLeast{1},
          "Give inner atoms from this many non-zeros up to their sparsity. Left out, all have the most.");
    field("norm_decades", &Self::norm_decades, Between{0, 12}, "Scale the codes over so many powers of ten.");
    field("offset", &Self::offset, Between{0, 1e6}, "Norm of one vector that is added to every signal.");
    field("junk", &Self::junk, Between{0, 1},
          "Share of the signals that are replaced by noise of three times the usual norm.");
  }
};

/// Samples are a function of the seed and their index, and go on past `options.samples`. All is float64.
class Generator {
 public:
  Generator(GeneratorOptions options, int64_t seed);

  [[nodiscard]] const Dictionaries& truth() const { return truth_; }
  /// [features]
  [[nodiscard]] const at::Tensor& offset() const { return offset_; }
  /// indices [n] int64 -> codes [n, atoms of layer 1]. Junk has empty ones.
  [[nodiscard]] SparseCodes codes(const at::Tensor& indices) const;
  /// The samples from `begin` up to `end`.
  [[nodiscard]] Source source(int64_t begin, int64_t end) const;
  [[nodiscard]] Source source() const { return source(0, options_.samples); }

 private:
  [[nodiscard]] bool is_junk(int64_t sample) const;
  [[nodiscard]] at::Tensor signals(const at::Tensor& indices) const;

  GeneratorOptions options_;
  int64_t seed_;
  Dictionaries truth_;
  at::Tensor product_;
  at::Tensor offset_;
  std::vector<double> odds_;  // Of the deepest atoms up to each one. Empty if all are alike.
  double level_ = 0;          // The rms entry of the atoms' mixtures.
};

/// A start near the truth: every entry of unit atoms of length d gains α·N(0, 1/d), where `snr` = −20·log₁₀ α.
[[nodiscard]] Dictionaries warm_start(const Dictionaries& truth, double snr, int64_t seed);

}  // namespace ds2p
